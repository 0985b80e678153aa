"""Options that several commands share, and the input that they describe."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from auditor.cli.streams import say
from auditor.cli.terminal import progress
from auditor.inventory.inventory import Inventory, Progress
from auditor.inventory.sources.deployed.reading import Rendering
from auditor.inventory.sources.files import Changed, read_files
from auditor.kube.names import DNS_LABEL
from auditor.policy.config.model import Config
from auditor.policy.engines.choice import EngineName
from auditor.report.formats import FORMATS
from auditor.report.model import GoodVerdict, Threshold
from auditor.scan.inputs.injection import with_injections
from auditor.util.errors import IncompleteError, InputError
from auditor.util.words import suggest

if TYPE_CHECKING:
    from auditor.inventory.sources.cluster.api import Api

DEFAULT_TIMEOUT = 30.0


def format_option(*names: str, more: str = "") -> Any:
    """Every command takes `table` and `text` for what it prints for people."""

    def known(name: str | None) -> str | None:
        if name not in (None, "text", *names):
            raise InputError(f"--format {name}: unknown. {suggest(name or '', names)}")
        return "table" if name == "text" else name

    others = ", ".join(name for name in names if name != "table")
    return Option(
        "--format",
        "-o",
        metavar="FORMAT",
        callback=known,
        autocompletion=lambda: list(names),
        help=f"What to print: table (or text), {others}. {more}".strip(),
    )


Paths = Annotated[
    list[str] | None,
    Argument(
        metavar="PATH",
        help="Files, folders, archives, or - for stdin. Without any, the live cluster.",
    ),
]
ConfigPath = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="The config. Default: ./taint-auditor.yaml."),
]
Kubeconfig = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="Default: the one that kubectl uses, or in a pod its service account."
    ),
]
Context = Annotated[
    list[str] | None, Option("--context", metavar="NAME", help="The kubeconfig context to use.")
]
ClusterName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The cluster's name in reports and in the config's `clusters`. "
        "Default: the context's name, or `local` for files.",
    ),
]
Timeout = Annotated[
    float, Option(metavar="SECONDS", min=0.1, max=3600, help="How long to wait for the API server.")
]
Exclude = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Skip these files and folders. Repeatable.")
]
Fetch = Annotated[
    bool, Option("--fetch", help="Download remote bases and charts, and pinned Git revisions.")
]
DefaultNamespace = Annotated[
    str | None, Option(metavar="NS", help="The namespace of manifests that name none.")
]
Engine = Annotated[
    EngineName | None,
    Option(
        envvar="TAINT_AUDITOR_ENGINE",
        help="What runs the Rego rules: the embedded engine (default), or `opa` from PATH.",
    ),
]
AllowPartial = Annotated[
    bool, Option("--allow-partial", help="Go on if some input is missing, and say so.")
]
Format = Annotated[str | None, format_option(*FORMATS)]
TableOrJson = Annotated[str, format_option("table", "json")]
TableJsonOrCsv = Annotated[str, format_option("table", "json", "csv")]
Pools = Annotated[
    list[str] | None, Option("--pool", metavar="NAME", help="Only this pool or family. Repeatable.")
]
Namespaces = Annotated[
    list[str] | None,
    Option("--namespace", "-n", metavar="NS", help="Only this namespace. Repeatable."),
]
OutputDir = Annotated[
    str | None,
    Option(
        metavar="DIR", help="Write report.html, .csv and .json to this folder or object-store URL."
    ),
]
SignKey = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        readable=False,  # its own check would print the name
        help="Sign the written reports with this ECDSA P-256 key, in PEM.",
    ),
]
PublicKey = Annotated[
    Path | None,
    Option(
        metavar="FILE", readable=False, help="Exit with 3 unless the input is signed with this key."
    ),
]
MaxSilence = Annotated[
    float | None,
    Option(
        metavar="MINUTES",
        min=0.25,
        max=1e6,
        help="The longest silence in a log that is not a gap. Default: 1 to 10, depending on how "
        "busy the log is.",
    ),
]
OpaUrl = Annotated[
    str | None, Option(metavar="URL", help="Use a running OPA, with the token in OPA_TOKEN.")
]
Policy = Annotated[Path | None, Option(metavar="DIR", help="Add your own Rego rules. Needs OPA.")]
RecordDays = Annotated[
    int, Option(metavar="DAYS", min=1, max=36500, help="How long to keep the history's records.")
]
Publish = Annotated[bool, Option("--publish", help="Write OpenReports objects to the cluster.")]
MetricsFile = Annotated[Path | None, Option(metavar="FILE", help="Write Prometheus metrics.")]
Pushgateway = Annotated[str | None, Option(metavar="URL", help="Push Prometheus metrics.")]
Notify = Annotated[
    str | None,
    Option(metavar="URL", envvar="TAINT_AUDITOR_NOTIFY", help="Post changes to this webhook."),
]
Require = Annotated[
    GoodVerdict | None, Option(help="Exit with 1 if a pool's verdict is worse than this.")
]
FailOn = Annotated[
    Threshold,
    Option(
        help="Exit with 1 for an open finding of this severity or worse. `blocked`: if enforcement "
        "would refuse a workload."
    ),
]


def check_metrics_file(metrics_file: Path | None, sign_key: Path | None) -> None:
    if sign_key and metrics_file and sign_key.resolve() == metrics_file.resolve():
        raise InputError("--metrics-file would overwrite the key")


@dataclass
class Input:
    """Files, or else a live cluster."""

    paths: list[str] | None
    kubeconfig: Path | None
    contexts: list[str] | None
    exclude: list[str] | None = None
    timeout: float = DEFAULT_TIMEOUT
    default_namespace: str | None = None
    fetch: bool = False

    def __post_init__(self) -> None:
        namespace = self.default_namespace
        if namespace is not None and not (
            len(namespace) <= 63 and re.fullmatch(DNS_LABEL, namespace)
        ):
            raise InputError(f"--default-namespace {namespace!r}: use lower case, digits and '-'")
        if self.paths and (self.kubeconfig or self.contexts):
            raise InputError("give paths, or --kubeconfig and --context, but not both")
        if len(set(self.contexts or ())) > 1:
            raise InputError("give one --context: only `scan` takes several")

    @property
    def context(self) -> str | None:
        return self.contexts[0] if self.contexts else None

    @cached_property
    def api(self) -> "Api":
        # The Kubernetes client is slow to import, which a scan of files should not pay.
        from auditor.inventory.sources.cluster.api import Api
        from auditor.inventory.sources.cluster.credentials import Credentials

        return Api(Credentials(self.kubeconfig, self.context), self.timeout)

    @property
    def cluster_flags(self) -> tuple[str, ...]:
        flags = {"kubeconfig": self.kubeconfig, "context": self.context}
        return tuple(f"--{name}={value}" for name, value in flags.items() if value)

    def read_files(self, show: Progress, rendering: Rendering, changed: Changed) -> Inventory:
        paths, exclude = self.paths or (), self.exclude or ()
        return read_files(paths, exclude, show, self.default_namespace, changed, rendering)

    def read(self, show: Progress) -> Inventory:
        if self.paths:
            rendering = Rendering(self.fetch)
            with rendering.stage:
                return self.read_files(show, rendering, {})
        from auditor.inventory.sources.cluster.listing import read_cluster

        return read_cluster(self.api, show)

    def read_whole(self, allow_partial: bool) -> Inventory:
        """For the commands that have no report in which to say what is missing."""
        with progress() as show:
            inventory = self.read(show)
        for note in inventory.notes:
            if note.level == "error":
                raise IncompleteError(note.message)
            if note.level == "partial" and not allow_partial:
                raise IncompleteError(f"{note.message}; --allow-partial accepts this")
            if note.level == "partial" or note.code in ("workloads-forbidden", "node-gone"):
                say(f"note: {note.message}")
        return inventory


def as_admitted(inventory: Inventory, config: Config) -> Inventory:
    """With what the API server would add to each template. Says what of that is unknown."""
    injected = with_injections(replace(inventory, source_notes=(), content_notes=()), config)
    for note in injected.notes:
        say(f"note: {note.message}")
    return injected
