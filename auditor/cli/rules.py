"""taint-auditor rules"""

from typing import Annotated

from typer import Argument

from auditor.cli.terminal import emit
from auditor.policy.rules.catalog import builtin
from auditor.policy.rules.routes import ROUTES, route_page
from auditor.util.errors import InputError
from auditor.util.words import suggest


def _names() -> list[str]:
    return [rule.name for rule in builtin().rules]


def rules(
    name: Annotated[
        str | None, Argument(autocompletion=_names, help="Show this rule's or route's page.")
    ] = None,
) -> None:
    """List the rules, or describe one."""
    from auditor.util.columns import columns

    if name is None:
        emit("\n".join(columns([[r.name, r.severity, r.title] for r in builtin().rules])) + "\n")
    elif name in _names():
        emit(builtin().rules[_names().index(name)].page())
    elif name in ROUTES:
        emit(route_page(name))
    else:
        raise InputError(f"no rule {name!r}. {suggest(name, [*_names(), *ROUTES])}")
