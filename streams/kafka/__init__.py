"""Reaching Kafka: topics, producers, consumers and lag."""
