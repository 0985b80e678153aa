"""Views of a period, and of the denials in a log."""
