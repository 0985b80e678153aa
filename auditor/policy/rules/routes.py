"""The routes into a pool, each a Rego policy with a page."""

from functools import cache
from typing import Literal, get_args

from auditor.policy.rules.catalog import POLICIES, Module, metadata_of

Route = Literal["run", "exec", "node", "bind", "policy", "namespace", "secrets", "escape", "become"]
ROUTES: tuple[Route, ...] = get_args(Route)
_FOLDER = POLICIES / "rego" / "routes"


@cache
def route_modules() -> tuple[Module, ...]:
    """What they share, and then each route."""
    paths = (_FOLDER / "needs.rego", *(_FOLDER / name / "route.rego" for name in ROUTES))
    return tuple(Module(path, path.read_text(encoding="utf-8")) for path in paths)


def route_page(route: Route) -> str:
    return (_FOLDER / route / "README.md").read_text(encoding="utf-8")


def route_title(route: Route) -> str:
    """It completes "The subject may"."""
    return str(metadata_of(route_modules()[1 + ROUTES.index(route)])["title"])
