"""The JSON API under /v1. The console makes all its changes through it."""
