"""taint-auditor access"""

from typing import Annotated

from typer import Exit, Option

from auditor.advise.audit import FILES_CLUSTER, Options, audit
from auditor.advise.first_run import config_for
from auditor.cli import options
from auditor.cli.terminal import emit, emit_json, progress, say_why_incomplete
from auditor.policy.config.clusters import UNNAMED
from auditor.policy.config.load import config_file, load_config
from auditor.report.model import SCHEMA_VERSION, PoolPicture, Report
from auditor.util import clock
from auditor.util.errors import InputError
from auditor.util.shell import Kubectl
from auditor.util.words import suggest


def access(
    paths: options.Paths = None,
    pool: options.Pools = None,
    format_name: options.TableJsonOrCsv = "table",
    via: Annotated[bool, Option("--via", help="In the table, show each route's chain.")] = False,
    system: Annotated[
        bool, Option("--system", help="In the table, also list Kubernetes' own subjects.")
    ] = False,
    config: options.ConfigPath = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    cluster_name: options.ClusterName = None,
    allow_partial: options.AllowPartial = False,
    exclude: options.Exclude = None,
    fetch: options.Fetch = False,
    default_namespace: options.DefaultNamespace = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """List every user, group and account that holds a route into each pool.

    Exits with 3 if some RBAC objects could not be read. To fail on an unapproved holder, use scan.
    """
    from auditor.report.formats import _access, _escapes
    from auditor.report.formats._holders import holder_rows

    now, config = clock.now(), config_file(config)
    source = options.Input(paths, kubeconfig, context, exclude, timeout, default_namespace, fetch)
    name = cluster_name or (UNNAMED if paths else source.api.name)
    loaded, cluster = load_config(config, None, name), name or FILES_CLUSTER
    with progress() as show:
        inventory = source.read(show)
        show("Evaluating")
        settings = Options(cluster=cluster, allow_partial=allow_partial, needs_access=True)
        loaded = loaded if config else config_for(inventory, now, settings)
        report = audit(inventory, loaded, now, settings)
    pools = _chosen(report, pool or [])
    gaps = [note.message for note in report.coverage.notes if note.level != "info"]
    if format_name == "json":
        keys = ("cluster", "name", "enforcement", "access")
        listed = [
            {key: getattr(pool, key) for key in keys} | {"nodeOwners": pool.node_owners}
            for pool in pools
        ]
        unguarded = _escapes.behind(holder_rows(pools), report.unguarded_namespaces)
        said = {note for pool in pools for note in pool.access_notes}
        notes = [*_access.notes_of(pools), *(g for g in gaps if g not in said)]
        head = {"schemaVersion": SCHEMA_VERSION, "complete": report.complete}
        emit_json(head | {"pools": listed, "unguardedNamespaces": unguarded, "notes": notes})
    elif format_name == "csv":
        emit(_access.as_csv(pools, gaps))
    elif all(pool.access is not None for pool in pools):
        kubectl, unguarded = Kubectl(source.cluster_flags), report.unguarded_namespaces
        emit(_access.as_table(pools, unguarded, kubectl, system=system, chains=via))
    unread = any(pool.access is None for pool in pools)
    report.complete = report.complete and not unread  # --allow-partial cannot accept nothing
    say_why_incomplete(report, tip=not unread)
    raise Exit(0 if report.complete else 3)


def _chosen(report: Report, names: list[str]) -> list[PoolPicture]:
    known = dict.fromkeys(
        name for pool in report.pools for name in (pool.name, pool.family) if name
    )
    for name in names:
        if name not in known and report.complete:
            raise InputError(f"--pool {name}: unknown. {suggest(name, known)}")
    return [pool for pool in report.pools if not names or {pool.name, pool.family} & {*names}]
