"""taint-auditor watch"""

import gc
import signal
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from auditor.advise.audit import Options
from auditor.cli import options
from auditor.cli.scanning import invocation_for, judge_options
from auditor.cli.streams import say
from auditor.history.records.folder import DEFAULT_DAYS
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.policy.config.model import Config
from auditor.report.delivery.deliver import Delivery
from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.delivery.seal import Signer
from auditor.report.delivery.stores import open_store
from auditor.report.model import Threshold
from auditor.util import clock
from auditor.util.errors import IncompleteError, InputError, Interrupted

if TYPE_CHECKING:
    from auditor.history.watch.journal import Saved
    from auditor.inventory.sources.cluster.api import Api
    from auditor.inventory.sources.watch.cluster import WatchedCluster

_RETRY_SECONDS = 5


def watch(
    config: options.ConfigPath = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output_dir: Annotated[
        str, Option(metavar="DIR", help="The folder or object-store URL for reports and records.")
    ] = "reports",
    interval: Annotated[
        float,
        Option(metavar="MINUTES", min=0.01, max=1440, help="The longest time between two records."),
    ] = 60,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve /metrics, /healthz and /readyz.")
    ] = None,
    page_port: Annotated[
        int | None,
        Option(metavar="PORT", min=1, max=65535, help="Serve the report, on loopback only."),
    ] = None,
    notify: options.Notify = None,
    fail_on: Annotated[
        Threshold, Option(help="Notify of open findings at or above this.")
    ] = "medium",
    cluster_name: options.ClusterName = None,
    history: Annotated[
        int, Option(metavar="N", min=0, help="Keep the last N reports in dated folders.")
    ] = 0,
    record_days: options.RecordDays = DEFAULT_DAYS,
    sign_key: options.SignKey = None,
    publish: options.Publish = False,
    metrics_file: options.MetricsFile = None,
    pushgateway: options.Pushgateway = None,
    engine: options.Engine = None,
    opa_url: options.OpaUrl = None,
    policy: options.Policy = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Follow the live cluster: tell of a breach in seconds, and record every change.

    It runs until SIGTERM or Ctrl-C. It then writes a last record, and exits with 0.
    """
    from auditor.history.watch import journal, servers
    from auditor.history.watch.alerts import Alerts
    from auditor.history.watch.configs import ConfigFile
    from auditor.history.watch.reporter import Destinations, Job, Reporter
    from auditor.history.watch.status import Status
    from auditor.history.watch.watcher import Watcher
    from auditor.inventory.sources.cluster.api import ApiError

    if name := clock.override():
        raise InputError(f"a watch uses the system's clock: unset {name}")
    options.check_metrics_file(metrics_file, sign_key)
    source = options.Input(None, kubeconfig, context, timeout=timeout)
    cluster_name = cluster_name or source.api.name
    base = replace(judge_options(engine, opa_url, policy), cluster=cluster_name)
    rules = [rule.name for rule in base.custom.rules] if base.custom else None
    file, status = ConfigFile(config, rules, cluster_name), Status(cluster_name)
    store, signer = open_store(output_dir), Signer(sign_key) if sign_key else None
    OutputFolder(store, history, signer)  # which refuses a folder that holds someone else's files
    to = Destinations(
        store=store,
        history=history,
        record_days=record_days,
        signer=signer,
        delivery=Delivery(
            cluster=source.api if publish else None,
            metrics_file=metrics_file,
            pushgateway=pushgateway,
        ),
        alerts=None if notify is None else Alerts(notify, fail_on, store, say),
    )

    def options_for(used: Config) -> Options:
        return replace(base, invocation=invocation_for(source, file.path, used, cluster_name))

    def report_failure(error: IncompleteError) -> None:
        note, now = Note("cluster-unreachable", str(error), "error"), clock.system()
        used, reporter = file.config or Config(), Reporter(to)
        inventory = partial(Inventory, source_notes=[note])
        job = Job(inventory=inventory, config=used, options=base, time=now, as_of=now, watched=None)
        status.note(reporter.run(job).written, None)
        reporter.close()

    with ExitStack() as stack, suppress(Interrupted):
        if listen:
            address = servers.address_in(listen)
            stack.enter_context(servers.serving(*address, servers.status_answers(status)))
        if page_port:
            stack.enter_context(
                servers.serving("127.0.0.1", page_port, servers.page_answers(store))
            )
        saved, has_failed = journal.load(cluster_name, store, signer), False
        while True:
            try:
                cluster, saved = _listed(source.api, saved)
                break
            except IncompleteError as error:
                if not isinstance(error, ApiError) or error.status in (401, 403):
                    raise
                if not has_failed:
                    say(f"warning: {error}. Trying again until it answers")
                    report_failure(error)
                has_failed = True
                time.sleep(_RETRY_SECONDS)
        say(f"{'Resumed watching' if saved else 'Watching'} cluster {cluster_name}")
        watcher = Watcher(cluster, saved, file, options_for, to, interval * 60, status, say)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: watcher.stop())
        gc.set_threshold(100_000)
        gc.enable()  # a scan ends before its few cycles matter, and a watch does not
        sys.setswitchinterval(0.0005)  # or the streams would queue behind a report for seconds
        watcher.run()


def _listed(api: "Api", saved: "Saved | None") -> tuple["WatchedCluster", "Saved | None"]:
    """Also gives `saved`, if it could resume from there."""
    from auditor.inventory.sources.watch.cluster import WatchedCluster

    cluster = WatchedCluster(api)
    try:
        if saved and cluster.resume(saved.position):
            return cluster, saved
        cluster.start()
    except IncompleteError:
        cluster.stop()
        raise
    return cluster, None
