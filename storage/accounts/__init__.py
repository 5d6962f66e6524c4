"""Accounts, their credentials and the audit log."""
