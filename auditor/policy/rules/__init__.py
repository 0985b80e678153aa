"""The rules that ship in policies/, and the user's own."""
