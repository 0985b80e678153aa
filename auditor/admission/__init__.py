"""The CEL mirror: rendering it, running it, and comparing it with what is installed."""
