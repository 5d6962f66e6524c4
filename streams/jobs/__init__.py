"""A worker's background jobs."""
