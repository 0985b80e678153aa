"""How an object is named, and where it was found."""

from msgspec import Struct

# Each workload kind with its API version, its resource, and the path to its pod template.
WORKLOAD_KINDS = {
    "Deployment": ("apps/v1", "deployments", "spec.template"),
    "StatefulSet": ("apps/v1", "statefulsets", "spec.template"),
    "DaemonSet": ("apps/v1", "daemonsets", "spec.template"),
    "ReplicaSet": ("apps/v1", "replicasets", "spec.template"),
    "ReplicationController": ("v1", "replicationcontrollers", "spec.template"),
    "Job": ("batch/v1", "jobs", "spec.template"),
    "CronJob": ("batch/v1", "cronjobs", "spec.jobTemplate.spec.template"),
}


class Ref(Struct, frozen=True, order=True, cache_hash=True, gc=False):
    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"

    @property
    def is_workload(self) -> bool:
        """Whether this is a built-in workload kind, and not a namesake from another group."""
        known = WORKLOAD_KINDS.get(self.kind)
        return known is not None and self.group == known[0].rpartition("/")[0]


class Origin(Struct, frozen=True, gc=False):
    """Where in a file an object stands. `lines` maps the paths that evidence can name."""

    file: str
    line: int | None = None
    lines: dict[str, int] = {}
    rendered_in: "Origin | None" = None  # what was read, when `file` is a chart's template
    # For an object that a root of a repository renders:
    root: str = ""
    revision: str = ""  # if its manifest was fetched from Git, the branch, tag or commit
    writers: dict[str, "Origin"] = {}  # by a toleration's path, where that was written
    steps: tuple[str | int, ...] = ()  # for a writer: its document's index, and the path in that
    doubt: str = ""  # why it may be authorized where it is really deployed
    is_editable: bool = True  # `file` is its manifest, and no template or deployer
