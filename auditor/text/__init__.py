"""Reading YAML, and keeping untrusted text harmless."""
