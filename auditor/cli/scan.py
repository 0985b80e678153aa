"""taint-auditor scan"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from auditor.advise.audit import FILES_CLUSTER, Options, audit
from auditor.advise.first_run import config_for
from auditor.advise.fixes.commands import Invocation
from auditor.cli import options
from auditor.cli.streams import say
from auditor.cli.terminal import (
    counted_verdicts,
    emit_report,
    exit_code_for,
    progress,
    say_if_no_pool,
    say_why_incomplete,
)
from auditor.history.records.folder import DEFAULT_DAYS, RecordFolder
from auditor.history.records.state import Observed, state_of
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.policy.config.load import config_file, load_config
from auditor.policy.rules.custom import load_policy
from auditor.report.delivery.deliver import Delivery
from auditor.report.delivery.notify.webhook import Webhook
from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.delivery.saved import UNSIGNED, fetch_reports
from auditor.report.delivery.seal import Signer
from auditor.report.delivery.stores import open_store
from auditor.report.merge import merge
from auditor.report.model import Report
from auditor.util import clock
from auditor.util.errors import OUT_OF_MEMORY, InputError, Interrupted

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
    context: options.Context = None,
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
    opa_url: Annotated[
        str | None, Option(metavar="URL", help="Use a running OPA, with the token in OPA_TOKEN.")
    ] = None,
    policy: Annotated[
        Path | None, Option(metavar="DIR", help="Add your own Rego rules. Needs OPA.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="REPORT.json", help="Mark what changed since this report.")
    ] = None,
    only_new: Annotated[
        bool, Option("--only-new", help="Fail only on findings that the baseline lacks.")
    ] = False,
    cluster_name: Annotated[
        str | None,
        Option(metavar="NAME", help="Part of each finding's id. Default: the context, or `local`."),
    ] = None,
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
    record_days: Annotated[
        int, Option(metavar="DAYS", min=1, max=36500, help="How long --history keeps its records.")
    ] = DEFAULT_DAYS,
    sign_key: options.SignKey = None,
    publish: Annotated[
        bool, Option("--publish", help="Write OpenReports objects to the cluster.")
    ] = False,
    metrics_file: Annotated[
        Path | None, Option(metavar="FILE", help="Write Prometheus metrics.")
    ] = None,
    pushgateway: Annotated[
        str | None, Option(metavar="URL", help="Push Prometheus metrics.")
    ] = None,
    notify: Annotated[
        str | None,
        Option(metavar="URL", envvar="TAINT_AUDITOR_NOTIFY", help="Post what has changed."),
    ] = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Audit files, or the live cluster.

    Without --format, prints a table and writes the HTML, CSV and JSON reports to reports/.
    """
    output_dir = output_dir or (None if format_name else DEFAULT_OUTPUT)
    for wrong, problem in (
        (engine == "embedded" and policy, "--policy needs OPA: use --engine opa, or --opa-url"),
        (engine == "embedded" and opa_url, "give --engine embedded or --opa-url, but not both"),
        (publish and paths, "--publish is for live scans"),
        (history and not output_dir, "--history needs --output-dir"),
        (sign_key and not output_dir, "--sign-key signs files: with --format, add --output-dir"),
        (
            sign_key and metrics_file and sign_key.resolve() == metrics_file.resolve(),
            "--metrics-file would overwrite the key",
        ),
        (only_new and not (baseline or history), "--only-new needs --baseline or --history"),
    ):
        if wrong:
            raise InputError(problem)
    now, config = clock.now(), config_file(config)
    custom = load_policy(policy) if policy else None
    loaded = load_config(config, [rule.name for rule in custom.rules] if custom else None)
    signer = Signer(sign_key) if sign_key else None
    store = open_store(output_dir) if output_dir else None
    output = OutputFolder(store, history, signer) if store else None
    earlier = _baseline(baseline, signer) if baseline else None
    source = options.Input(paths, kubeconfig, context, exclude, timeout, default_namespace, fetch)
    webhook = None if notify is None else Webhook(notify, fail_on, None if baseline else store)
    publisher = source.api if publish else None
    delivery = Delivery(earlier, output, publisher, metrics_file, pushgateway, webhook=webhook)
    settings = Options(
        cluster=cluster_name or (FILES_CLUSTER if paths else source.api.name),
        engine="opa" if opa_url or policy else engine or "embedded",
        opa_url=opa_url,
        custom=custom,
        allow_partial=allow_partial,
        allow_empty=allow_empty,
        invocation=Invocation(source.cluster_flags, (f"--config={config}",) if config else ()),
    )
    observed = Observed(None)
    try:
        with progress() as show:
            began = clock.exact()
            inventory = source.read(show)
            loaded = loaded if config else config_for(inventory, now, settings)
            if history:
                timed = inventory.live and not clock.override()
                observed = Observed(
                    state_of(inventory, loaded), (began, clock.exact()) if timed else None
                )
            show("Evaluating")
            report = audit(inventory, loaded, now, settings)
            del inventory  # Free the inventory before rendering, to lower peak memory.
    except (Interrupted, MemoryError) as stop:
        stop.__traceback__ = None  # its frames hold what was read
        if isinstance(stop, MemoryError):
            inventory = Inventory(source_notes=[Note("out-of-memory", OUT_OF_MEMORY, "error")])
        else:
            inventory = Inventory(source_notes=[Note("interrupted", str(stop), "error")])
        report = audit(inventory, loaded, now, settings)
        delivery = replace(delivery, cluster=None)

    if store and history:
        add = partial(RecordFolder(store).add, observed=observed, days=record_days, signer=signer)
        delivery = replace(delivery, record=add)
    written = delivery.deliver(report, lambda final: emit_report(final, format_name or "table"))
    if written and output_dir:
        say(
            f"Reports, with evidence and fixes: {output_dir.rstrip('/')}/report.html, .csv and "
            ".json"
        )
    for note in report.coverage.notes:
        if note.code == "last-complete-kept" and written:
            say(note.message)
    if not loaded.unsaved:
        say_if_no_pool(report, config)
    say_why_incomplete(report)
    short = exit_code_for(require, counted_verdicts(report))
    raise Exit(max(short, report.exit_code(fail_on, only_new=only_new)))
