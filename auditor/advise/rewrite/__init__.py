"""Fixes, applied to the files that people edit."""
