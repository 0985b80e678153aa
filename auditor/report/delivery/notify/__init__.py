"""Telling a webhook what has changed."""
