"""Reading an API server's audit log, in any of its shapes, as the events that concern pools."""
