"""Names as the page shows them, and links that filter it."""

from typing import Any
from urllib.parse import quote

from auditor.util.words import printable


def visible(value: Any) -> Any:
    """Direction overrides could make a name read as another."""
    if type(value) is str and not value.isprintable():
        return "\n".join(map(printable, value.split("\n")))
    return value


def workload_key(kind: str, namespace: str, name: str) -> str:
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def _query(filters: dict[str, str | None]) -> str:
    return "&".join(f"{name}={quote(visible(value))}" for name, value in filters.items() if value)


class Links:
    """Addresses as address.js reads them. Only in a fleet do they name the cluster."""

    def __init__(self, fleet: bool) -> None:
        self._fleet = fleet

    def to(self, anchor: str, cluster: str = "", **filters: str | None) -> str:
        return f"#{anchor}?{_query({'cluster': cluster if self._fleet else '', **filters})}"

    def findings(self, cluster: str = "", **filters: str | None) -> str:
        return self.to("findings", cluster, **filters)

    def pods(self, cluster: str = "", **filters: str | None) -> str:
        prefixed = {f"pods.{name}": value for name, value in filters.items()}
        return self.to("inventory", cluster, **prefixed)
