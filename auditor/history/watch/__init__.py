"""The watch: judging changes as they come, and keeping them for a period."""
