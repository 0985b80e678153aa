"""What the instance types, families or categories that a NodePool allows imply for other labels."""

import re

from auditor.kube.selectors import Selector

_TYPE = "node.kubernetes.io/instance-type"
_AWS = ("karpenter.k8s.aws", "eks.amazonaws.com")
_AWS_TYPE = re.compile(r"(([a-z]+)[-\w]*)\.[-\w]+")  # m7g.large has the family m7g, and category m
_WITHOUT_ACCELERATORS = {"a", "c", "d", "h", "hpc", "i", "im", "is", "m", "r", "t", "u", "x", "z"}
_AZURE_WITHOUT_GPUS = {"A", "B", "D", "E", "F", "L", "M"}


def implied_bounds(requirements: Selector) -> dict[str, tuple[str, ...]]:
    """As for a template's `bounds`."""

    def allowed(*keys: str) -> tuple[str, ...]:
        """Nothing, if the requirements do not list the values."""
        lists = (r.values for r in requirements if r.key in keys and r.operator == "In")
        return min(lists, key=len, default=())

    families = allowed(*(f"{domain}/instance-family" for domain in _AWS))
    categories = allowed(*(f"{domain}/instance-category" for domain in _AWS))
    types = allowed(_TYPE) or [f"{family}.any" for family in families]
    parsed = list(filter(None, map(_AWS_TYPE.fullmatch, types)))
    if types and len(parsed) == len(types):
        families, categories = tuple(m[1] for m in parsed), tuple(m[2] for m in parsed)
    elif all(map(str.isalpha, categories)):
        families = tuple(f"{name}{digit}*" for name in categories for digit in "-123456789")
    else:
        families = categories = ()
    bounds: dict[str, tuple[str, ...]] = {}
    if categories:
        bounds[_TYPE] = tuple(f"{family}.*" for family in families)
        bounds |= {"*/instance-family": families, "*/instance-category": categories}
        if _WITHOUT_ACCELERATORS.issuperset(categories):
            bounds |= {"*/instance-gpu-*": (), "*/instance-accelerator-*": ()}
    if (series := allowed("karpenter.azure.com/sku-family")) and {*series} <= _AZURE_WITHOUT_GPUS:
        bounds |= {"*/sku-gpu-*": (), "kubernetes.azure.com/accelerator": ()}
    return bounds
