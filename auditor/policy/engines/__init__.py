"""The programs that evaluate Rego."""
