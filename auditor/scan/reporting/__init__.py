"""A judgement, as a report shows it."""
