"""The kinds that describe groups of future nodes. Each gives node templates."""
