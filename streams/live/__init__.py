"""Following a live source into Kafka."""
