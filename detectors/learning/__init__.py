"""Trying models on a team's own decisions. It works on a default install."""
