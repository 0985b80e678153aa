"""Answers other than a report: init, explain and what-if."""
