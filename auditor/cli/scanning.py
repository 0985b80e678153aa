"""One input's scan, from reading it to the last of its destinations."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from auditor.advise.audit import FILES_CLUSTER, Options, audit
from auditor.advise.first_run import config_for
from auditor.advise.fixes.commands import Invocation
from auditor.cli.options import Input
from auditor.history.records.folder import RecordFolder
from auditor.history.records.state import Observed, state_of
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory, Progress
from auditor.policy.config.clusters import UNNAMED
from auditor.policy.config.load import load_config
from auditor.policy.config.model import Config
from auditor.policy.engines.choice import EngineName
from auditor.policy.rules.custom import load_policy
from auditor.report.delivery.deliver import Delivery, Send
from auditor.report.delivery.history import LAST_RECORD
from auditor.report.delivery.notify.webhook import Webhook
from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.delivery.seal import Signer
from auditor.report.delivery.stores import open_store
from auditor.report.model import Report, Threshold
from auditor.scan.judge import Judge
from auditor.util import clock, parallel
from auditor.util.errors import OUT_OF_MEMORY, IncompleteError, InputError, Interrupted


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the scans of all the clusters share."""

    now: datetime
    config: Path | None
    options: Options
    delivery: Delivery  # without a folder, a cluster or a webhook
    signer: Signer | None
    history: int
    record_days: int
    publish: bool
    notify: str | None
    fail_on: Threshold
    is_default_folder: bool


def judge_options(engine: EngineName | None, opa_url: str | None, policy: Path | None) -> Options:
    if engine == "embedded" and policy:
        raise InputError("--policy needs OPA: use --engine opa, or --opa-url")
    if engine == "embedded" and opa_url:
        raise InputError("give --engine embedded or --opa-url, but not both")
    return Options(
        engine="opa" if opa_url or policy else engine or "embedded",
        opa_url=opa_url,
        custom=load_policy(policy) if policy else None,
    )


def invocation_for(source: Input, path: Path | None, config: Config, name: str) -> Invocation:
    """The flags with which a fix's commands reach the same cluster and config."""
    flags = [f"--config={path}"] if path else []
    flags += [f"--cluster-name={name}"] if config.scope and name else []
    return Invocation(source.cluster_flags, tuple(flags))


class Scan:
    """Making one checks its config and its destinations, and reads nothing of its input."""

    def __init__(
        self, settings: Settings, source: Input, name: str | None, folder: str | None
    ) -> None:
        self._settings, self._source = settings, source
        custom, signer = settings.options.custom, settings.signer
        name = name or (UNNAMED if source.paths else source.api.name)
        rules = [rule.name for rule in custom.rules] if custom else None
        self.config = load_config(settings.config, rules, name)
        self.name = name or FILES_CLUSTER
        invocation = invocation_for(source, settings.config, self.config, name)
        self._options = replace(settings.options, cluster=self.name, invocation=invocation)
        self._store = open_store(folder) if folder else None
        memory = None if settings.delivery.baseline else self._store
        self._delivery = replace(
            settings.delivery,
            output=OutputFolder(self._store, settings.history, signer) if self._store else None,
            cluster=source.api if settings.publish else None,
            webhook=None
            if settings.notify is None
            else Webhook(settings.notify, settings.fail_on, memory),
        )
        output = self._delivery.output
        if settings.is_default_folder and not signer and output and output.is_sealed():
            raise InputError(
                f"{folder}/ holds a signed report, which this scan would replace with an unsigned "
                "one: give --sign-key, --output-dir or --format"
            )
        self._observed = Observed(None)
        self._inventory: Inventory | None = None
        self._times: tuple[datetime, datetime] | None = None

    def read(self, show: Progress) -> None:
        began = clock.exact()
        with parallel.meanwhile(self._warm_up):
            self._inventory = self._source.read(show)
        self._times = (
            (began, clock.exact()) if self._inventory.live and not clock.override() else None
        )

    def _warm_up(self) -> None:
        """Compile the rules and the page's templates, which no input changes."""
        with suppress(IncompleteError), Judge(self.config, self._options) as judge:
            judge.warm_up()
        if self._store:
            from auditor.report.formats import html

            html.warm_up()

    def judge(self) -> Report:
        """It frees the inventory before the reports are rendered, to lower peak memory."""
        settings, inventory, self._inventory = self._settings, self._inventory or Inventory(), None
        if not settings.config:
            self.config = config_for(inventory, settings.now, self._options)
        if settings.history:
            self._observed = Observed(state_of(inventory, self.config), self._times)
        return audit(inventory, self.config, settings.now, self._options)

    def failed(self, error: BaseException) -> Report:
        """The report of a scan that could not go on."""
        error.__traceback__ = self._inventory = None  # its frames hold what was read
        code = "interrupted" if isinstance(error, Interrupted) else "cluster-unreachable"
        note = Note(code, str(error), "error")
        if isinstance(error, MemoryError):
            note = Note("out-of-memory", OUT_OF_MEMORY, "error")
        self._delivery = replace(self._delivery, cluster=None)
        return audit(Inventory(source_notes=[note]), self.config, self._settings.now, self._options)

    def deliver(self, report: Report, show: Send) -> bool:
        """True if the output folder has it."""
        settings, delivery = self._settings, self._delivery
        # The default folder is a scratch pad, for whichever dump or context comes next.
        is_scratch = settings.is_default_folder and not (
            settings.history or (self._store and self._store.find(LAST_RECORD))
        )
        if delivery.output and not (is_scratch and self._source.paths):
            delivery.output.check_cluster(report, only_namesakes=is_scratch)
        if self._store and settings.history:
            add = RecordFolder(self._store).add
            record = partial(
                add, observed=self._observed, days=settings.record_days, signer=settings.signer
            )
            delivery = replace(delivery, record=record)
        return delivery.deliver(report, show)
