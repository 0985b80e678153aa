"""How a rendering is installed, and what an earlier one left is removed."""

from auditor.admission.render import GROUP, MANAGED_BY


def prune_flags(mutating_version: str | None) -> list[str]:
    """For `kubectl apply`, which fails on a kind that the server does not have."""
    kinds = ["v1/ValidatingAdmissionPolicy"]
    if mutating_version:
        kinds.append(f"{mutating_version}/MutatingAdmissionPolicy")
    return [
        "--prune",
        *(f"--selector={key}={value}" for key, value in MANAGED_BY.items()),
        *(f"--prune-allowlist={GROUP}/{kind}{end}" for kind in kinds for end in ("", "Binding")),
    ]
