"""Reducing the inventory to the few distinct questions that the rules must answer."""
