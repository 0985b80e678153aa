"""Talking to a live cluster."""
