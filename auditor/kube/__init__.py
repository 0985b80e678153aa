"""What Kubernetes itself means by taints, selectors and scheduling."""
