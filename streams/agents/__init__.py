"""The two Faust agents, and what keeps their batches safe."""
