"""taint-auditor what-if"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from auditor.cli import options
from auditor.cli.terminal import emit, emit_json
from auditor.kube import selectors
from auditor.policy.config.clusters import EVERY
from auditor.policy.config.load import load_config
from auditor.util.errors import IncompleteError, InputError


def what_if(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="CHANGE|PATH",
            help=(
                "key=value:Effect adds a taint; key:Effect- and key- remove one. Without a path, "
                "the live cluster is read."
            ),
        ),
    ],
    node: Annotated[
        list[str] | None, Option(metavar="NAME", help="Change this node. Repeatable.")
    ] = None,
    selector: Annotated[
        str | None,
        Option("--selector", "-l", metavar="LABELS", help="Change the nodes with these labels."),
    ] = None,
    pool: Annotated[
        list[str] | None, Option(metavar="NAME", help="Change this pool's nodes. Repeatable.")
    ] = None,
    format_name: options.TableOrJson = "table",
    allow_partial: options.AllowPartial = False,
    config: options.ConfigPath = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    exclude: options.Exclude = None,
    fetch: options.Fetch = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Show what a change of taints would do, without making it."""
    from auditor.advise import lookup, whatif

    changes = [a for a in arguments if re.search(r"[=:]|.-$", a) and not Path(a).exists()]
    paths = [argument for argument in arguments if argument not in changes]
    if not changes:
        raise InputError("give a change, such as dedicated=gpu:NoExecute or dedicated-")
    if sum(map(bool, (node, selector, pool))) != 1:
        raise InputError("say which nodes change, with one of --node, --selector and --pool")
    whatif.apply_changes((), changes)  # refuse a typo before reading a whole cluster
    wanted = [selectors.parse(selector)] if selector else []
    loaded = load_config(config, None, EVERY)
    wanted += (lookup.find_pool(loaded, name).selects for name in pool or ())

    inventory = options.Input(paths, kubeconfig, context, exclude, timeout, fetch=fetch).read_whole(
        allow_partial
    )
    if not inventory.pods:
        raise IncompleteError("the input has no pods, so it cannot show who is affected")
    chosen = [lookup.find_node(inventory, name) for name in node or ()]
    for labels in wanted:
        if not (found := [own for own in inventory.nodes if selectors.selects(labels, own.labels)]):
            raise InputError(f"no node has {selectors.describe(labels)}")
        chosen += found
    chosen = list({own.key: own for own in chosen}.values())
    result = whatif.forecast(options.as_admitted(inventory, loaded), chosen, changes)
    if format_name == "json":
        emit_json(result)
    else:
        emit(whatif.as_text(result))
