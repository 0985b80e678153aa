"""taint-auditor scan"""

from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Exit, Option

from auditor.cli import options
from auditor.cli.narrowed import folder_for_narrowed
from auditor.cli.scanning import Scan, Settings, judge_options
from auditor.cli.streams import say
from auditor.cli.terminal import (
    counted_verdicts,
    emit_report,
    exit_code_for,
    progress,
    say_if_no_pool,
    say_why_incomplete,
)
from auditor.history.records.folder import DEFAULT_DAYS
from auditor.policy.config.load import config_file
from auditor.report.delivery.deliver import Delivery, Send
from auditor.report.delivery.saved import UNSIGNED, fetch_reports
from auditor.report.delivery.seal import Signer
from auditor.report.merge import merge
from auditor.report.model import Narrowed, Report
from auditor.report.narrow import narrow
from auditor.util import clock
from auditor.util.errors import InputError, Interrupted

DEFAULT_OUTPUT = "reports"


def _baseline(location: str, signer: Signer | None) -> Report:
    """A scan that signs vouches for what its baseline says, such as that a finding is not new."""
    earlier = merge(fetch_reports(location, signer.verifier() if signer else None).reports)
    if earlier.narrowed:
        raise InputError(f"--baseline {location} is narrowed: give the whole report")
    for note in earlier.coverage.notes if signer else ():
        if note.code == UNSIGNED:
            raise InputError(
                f"--baseline must be signed with the key of --sign-key: {note.message}"
            )
    return earlier


def scan(
    paths: options.Paths = None,
    config: options.ConfigPath = None,
    kubeconfig: options.Kubeconfig = None,
    context: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The kubeconfig context to use. Repeat it for a fleet."),
    ] = None,
    all_contexts: Annotated[
        bool, Option("--all-contexts", help="Scan every context of the kubeconfig.")
    ] = False,
    pool: options.Pools = None,
    namespace: options.Namespaces = None,
    format_name: options.Format = None,
    output_dir: options.OutputDir = None,
    fail_on: options.FailOn = "medium",
    require: options.Require = None,
    allow_partial: options.AllowPartial = False,
    allow_empty: Annotated[
        bool, Option("--allow-empty", help="Accept files that hold nothing to audit.")
    ] = False,
    exclude: options.Exclude = None,
    fetch: options.Fetch = False,
    default_namespace: options.DefaultNamespace = None,
    engine: options.Engine = None,
    opa_url: options.OpaUrl = None,
    policy: options.Policy = None,
    baseline: Annotated[
        str | None, Option(metavar="REPORT.json", help="Mark what changed since this report.")
    ] = None,
    only_new: Annotated[
        bool, Option("--only-new", help="Fail only on findings that the baseline lacks.")
    ] = False,
    cluster_name: options.ClusterName = None,
    history: Annotated[
        int,
        Option(
            metavar="N",
            min=0,
            help=(
                "Keep the last N scans in dated folders, compare with the last complete one, and "
                "leave a record for the history command."
            ),
        ),
    ] = 0,
    record_days: options.RecordDays = DEFAULT_DAYS,
    sign_key: options.SignKey = None,
    publish: options.Publish = False,
    metrics_file: options.MetricsFile = None,
    pushgateway: options.Pushgateway = None,
    notify: options.Notify = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Give each pool a verdict, from files or from the live cluster.

    Without --format, it prints a table and writes the HTML, CSV and JSON reports to reports/.

    With --pool or --namespace it still reads and judges everything. What it prints and writes, and
    its exit code, then cover only that part.
    """
    is_default_folder = not output_dir
    output_dir = output_dir or (None if format_name else DEFAULT_OUTPUT)
    judging = judge_options(engine, opa_url, policy)
    options.check_metrics_file(metrics_file, sign_key)
    to = Narrowed(pool or [], namespace or [], [])
    for wrong, problem in (
        (
            str(to) and (history or publish or notify or metrics_file or pushgateway),
            "a history, metrics, --publish and --notify cover a whole cluster: leave out --pool "
            "and --namespace, and give them to `taint-auditor report` afterwards",
        ),
        (all_contexts and (context or paths), "give --all-contexts without --context or paths"),
        (publish and paths, "--publish is for live scans"),
        (history and not output_dir, "--history needs --output-dir"),
        (sign_key and not output_dir, "--sign-key signs files: with --format, add --output-dir"),
        (only_new and not (baseline or history), "--only-new needs --baseline or --history"),
    ):
        if wrong:
            raise InputError(problem)
    if all_contexts:
        from auditor.inventory.sources.cluster import credentials

        context = credentials.all_contexts(kubeconfig)
    contexts = list(dict.fromkeys(context or ()))
    is_fleet = all_contexts or len(contexts) > 1
    if is_fleet and cluster_name:
        raise InputError("--cluster-name is for one cluster: several are named by their contexts")
    config, signer = config_file(config), Signer(sign_key) if sign_key else None
    settings = Settings(
        now=clock.now(),
        config=config,
        options=replace(judging, allow_partial=allow_partial, allow_empty=allow_empty),
        delivery=Delivery(
            baseline=_baseline(baseline, signer) if baseline else None,
            metrics_file=metrics_file,
            pushgateway=pushgateway,
        ),
        signer=signer,
        history=history,
        record_days=record_days,
        publish=publish,
        notify=notify,
        fail_on=fail_on,
        is_default_folder=is_default_folder,
    )
    sources = [
        options.Input(paths, kubeconfig, own, exclude, timeout, default_namespace, fetch)
        for own in [[name] for name in contexts] or [[]]
    ]
    show = partial(emit_report, format_name=format_name or "table")
    if str(to):
        folder = output_dir and folder_for_narrowed(
            output_dir, signer, is_default=is_default_folder
        )
        whole, _ = _scan(settings, sources, cluster_name, None, lambda _: None, is_fleet=is_fleet)
        report = narrow(whole, to)
        if folder:
            folder.check_replaceable_by(report)
        written = Delivery(output=folder or None).deliver(report, show)
    else:
        report, written = _scan(
            settings, sources, cluster_name, output_dir, show, is_fleet=is_fleet
        )
    if written and output_dir:
        say(
            f"Reports, with evidence and fixes: {output_dir.rstrip('/')}/report.html, .csv and "
            ".json"
        )
    for note in report.coverage.notes:
        if note.code == "last-complete-kept" and written:
            say(note.message)
    say_why_incomplete(report)
    short = exit_code_for(require, counted_verdicts(report))
    raise Exit(max(short, report.exit_code(fail_on, only_new=only_new)))


def _scan(
    settings: Settings,
    sources: list[options.Input],
    name: str | None,
    folder: str | None,
    show: Send,
    *,
    is_fleet: bool,
) -> tuple[Report, bool]:
    """Also whether the folder has the report."""
    if is_fleet:
        from auditor.cli.fleet import scan_fleet

        return scan_fleet(settings, sources, folder, show)
    one = Scan(settings, sources[0], name, folder)
    written = one.deliver(report := _report_of(one), show)
    if not one.config.unsaved:
        say_if_no_pool(report, settings.config)
    return report, written


def _report_of(one: Scan) -> Report:
    try:
        with progress() as show:
            one.read(show)
            show("Evaluating")
            return one.judge()
    except (Interrupted, MemoryError) as stop:
        return one.failed(stop)
