"""Alerts, and their delivery to subscriptions."""
