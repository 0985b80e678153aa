"""Getting a report to the people and systems that read it."""
