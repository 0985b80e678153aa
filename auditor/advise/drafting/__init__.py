"""The steps by which `init` gets from an inventory to a config."""
