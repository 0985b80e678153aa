"""taint-auditor init"""

from typing import Annotated

from typer import Option

from auditor.advise.audit import Options
from auditor.cli import options
from auditor.cli.terminal import emit
from auditor.util import clock


def init(
    paths: options.Paths = None,
    access: Annotated[
        bool, Option("--access", help="Also draft who may hold a route into each pool.")
    ] = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    exclude: options.Exclude = None,
    fetch: options.Fetch = False,
    engine: options.Engine = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Draft a config from a cluster, a dump or node templates.

    Save it as taint-auditor.yaml, and check each line marked REVIEW.
    """
    from auditor.advise.draft import draft_config

    source = options.Input(paths, kubeconfig, context, exclude, timeout, fetch=fetch)
    inventory, settings = (
        source.read_whole(allow_partial=True),
        Options(engine=engine or "embedded"),
    )
    emit(draft_config(inventory, clock.now(), settings, access=access))
