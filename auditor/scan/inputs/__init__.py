"""Reducing pods and nodes to the facts that Rego reads, so that most of them look alike."""
