"""Following a live cluster: its changes in the order in which they happened."""
