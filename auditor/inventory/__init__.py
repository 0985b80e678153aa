"""Everything that a scan has read, and what it could not read."""
