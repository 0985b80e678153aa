"""Judging a period from the records of its scans."""
