"""The vocabulary: posts, incidents, settings and errors. It imports no other part of the project."""
