"""Sending alerts to webhooks and chats."""
