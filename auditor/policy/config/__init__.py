"""The config file: its model and its validation."""
