"""Measuring the models and decisions on test splits."""
