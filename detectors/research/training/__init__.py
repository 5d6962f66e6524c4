"""Making models from corpora."""
