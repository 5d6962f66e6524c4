"""Topics, Faust agents, feeds, alert delivery and the local Kafka."""
