"""Who holds a route into each pool."""
