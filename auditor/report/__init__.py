"""The JSON report, of which every other format is a view."""
