"""The names of resources that containers ask for."""


def is_extended_resource(name: str) -> bool:
    """Such as nvidia.com/gpu: one with a domain that is not Kubernetes' own."""
    return "/" in name and "kubernetes.io/" not in name and not name.startswith("requests.")
