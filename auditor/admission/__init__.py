"""The admission policies: rendering them, and comparing them with what is installed."""
