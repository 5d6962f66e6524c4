"""The worker, and everything that speaks to Kafka."""
