"""What the tests and benchmarks need: programs, and a control plane made of them."""
