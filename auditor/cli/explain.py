"""taint-auditor explain"""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from auditor.cli import options
from auditor.cli.terminal import emit, emit_json
from auditor.policy.config.clusters import EVERY
from auditor.policy.config.load import load_config
from auditor.scan.inputs.members import with_members
from auditor.util.errors import IncompleteError


def explain(
    workload: Annotated[
        str, Argument(help="NAME, NAMESPACE/NAME, KIND/NAME or NAMESPACE/KIND/NAME.")
    ],
    paths: options.Paths = None,
    node: Annotated[str | None, Option(metavar="NAME", help="Only this node.")] = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="Look only here.")
    ] = None,
    format_name: options.TableOrJson = "table",
    config: options.ConfigPath = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    exclude: options.Exclude = None,
    fetch: options.Fetch = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Show, taint by taint, why a workload may or may not use each node."""
    from auditor.advise import explain, lookup

    loaded = load_config(config, None, EVERY)
    inventory = options.Input(paths, kubeconfig, context, exclude, timeout, fetch=fetch).read_whole(
        allow_partial=True
    )
    inventory = replace(inventory, pods=lookup.find_pods(inventory, workload, namespace))
    nodes = [lookup.find_node(inventory, node)] if node else inventory.nodes
    if not nodes:
        raise IncompleteError(
            "the input has no nodes: add the output of `kubectl get nodes -o yaml`"
        )
    pods = options.as_admitted(inventory, loaded).pods
    explanations = explain.explain(pods, nodes, with_members(loaded, inventory))
    if format_name == "json":
        emit_json({"explanations": explanations})
    else:
        emit(explain.as_text(explanations))
