"""What a team has taught: its examples, the adapters learnt from them, and their trials in shadow."""
