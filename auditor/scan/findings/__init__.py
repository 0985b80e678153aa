"""Turning the rules' violations into findings: grouped by workload, and exempted."""
