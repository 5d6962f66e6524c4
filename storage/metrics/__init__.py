"""Counts and histograms for the overview, `status` and monitoring."""
