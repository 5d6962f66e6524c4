"""Retention, and erasing a person."""
