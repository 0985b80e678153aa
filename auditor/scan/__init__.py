"""A scan, from an inventory to a report. Nothing here prints."""
