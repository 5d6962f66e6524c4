"""What `up` needs to run its own servers: downloads, processes, Kafka and Postgres."""
