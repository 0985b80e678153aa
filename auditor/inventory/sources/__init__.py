"""Where objects come from: files, archives and live clusters."""
