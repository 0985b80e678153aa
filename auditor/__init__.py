"""Prove that restricted Kubernetes nodes run only what they should.

`auditor.api` is the public Python interface. Every other module is private.
"""

__version__ = "0.1.0"
