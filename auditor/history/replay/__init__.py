"""Following an audit log from one scan to the next."""
