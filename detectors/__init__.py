"""Text preparation, models, incident and role decisions, training and evaluation."""
