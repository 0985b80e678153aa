"""A period: what scans leave behind, and the episodes that those and audit logs show."""
