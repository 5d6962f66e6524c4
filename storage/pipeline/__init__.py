"""What the agents read and write: posts, episodes, assessments and the outbox."""
