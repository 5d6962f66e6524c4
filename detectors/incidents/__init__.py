"""When posts become an incident. Pure functions, shared by the stream, the scan and the evaluation."""
