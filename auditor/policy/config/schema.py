"""The config as it is written. The published JSON Schema is generated from these types."""

from datetime import date, timedelta
from typing import Annotated, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType

from auditor.kube import rbac
from auditor.kube.refs import Ref
from auditor.policy.rules.catalog import Severity
from auditor.policy.rules.routes import Route

Text = Annotated[str, Meta(min_length=1)]
Texts = Annotated[tuple[Text, ...], Meta(min_length=1)]
Level = Literal["deny", "warn", "off"]
Expiry = Annotated[date | None, Meta(description="The last day on which it holds, UTC.")]
Clusters = Annotated[Texts, Meta(description="Globs of names. The default is every cluster.")]


def expires_soon(last_day: date | None, day: date) -> bool:
    return last_day is not None and timedelta() <= last_day - day <= timedelta(weeks=2)


def _expired(last_day: date | None, day: date) -> bool:
    return last_day is not None and last_day < day


class _Section(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Expression(_Section, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] | None = None


class LabelSelector(_Section, frozen=True):
    """A Kubernetes label selector. All of its requirements must hold."""

    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Expression, ...] | None = None


class TaintFields(_Section, frozen=True):
    key: str
    effect: str
    value: str = ""


class Approval(_Section, frozen=True):
    """Who may hold a route into a pool. Give one of user, group and serviceAccount."""

    reason: Text
    user: Text = ""
    group: Text = ""
    service_account: Annotated[Text, Meta(description="NAMESPACE/NAME, as a glob.")] = ""
    routes: Annotated[
        tuple[Route, ...], Meta(min_length=1, description="The default is every route.")
    ] = get_args(Route)
    expires: Expiry = None

    def expired(self, day: date) -> bool:
        return _expired(self.expires, day)

    @property
    def subject(self) -> Ref:
        if self.service_account:
            return rbac.account(*self.service_account.split("/"))
        return rbac.user(self.user) if self.user else rbac.group(self.group)


class PoolEntry(_Section, frozen=True):
    """Restricted nodes. A pod must meet each of podSelector, namespaces and serviceAccounts."""

    name: Annotated[str, Meta(description="Lower-case letters, digits and '-'.")]
    taints: Annotated[
        tuple[str | TaintFields, ...],
        Meta(min_length=1, description="What each node must carry, as key=value:NoSchedule."),
    ]
    node_selector: Annotated[
        LabelSelector, Meta(description="Which nodes are in the pool. Optional with forEach.")
    ] = LabelSelector()
    for_each: Annotated[
        Text, Meta(description="A node label. Makes one pool for each {value} that it has.")
    ] = ""
    pod_selector: Annotated[LabelSelector, Meta(description="The labels of authorized pods.")] = (
        LabelSelector()
    )
    namespaces: Annotated[Texts, Meta(description="Authorized namespaces, as globs.")] = ()
    service_accounts: Annotated[Texts, Meta(description="As NAMESPACE/NAME globs.")] = ()
    confine: Annotated[
        bool | UnsetType,
        Meta(description="Whether authorized pods must stay inside. false waives that claim."),
    ] = UNSET
    allow_empty: Annotated[bool, Meta(description="The pool may scale to zero.")] = False
    severity: Annotated[Severity, Meta(description="A ceiling for its findings.")] = "critical"
    admission: Annotated[Level, Meta(description="A ceiling for admission --enforce.")] = "deny"
    access: Annotated[
        tuple[Approval, ...] | UnsetType | None,
        Meta(description="Who may hold a route. Its presence turns on unapproved-access."),
    ] = UNSET
    agents: Annotated[
        Texts, Meta(description="DaemonSets that must run on each node, as NAMESPACE/NAME.")
    ] = ()
    clusters: Clusters = ()


class Taints(_Section, frozen=True):
    """Taints that guard no pool, as key[=value][:Effect], with globs."""

    open: Annotated[tuple[Text, ...], Meta(description="Anyone may tolerate them.")] = ()
    transient: Annotated[tuple[Text, ...], Meta(description="They come and go.")] = ()


class Exemption(_Section, frozen=True):
    """Accepted findings. They stay in the reports, marked, with the reason."""

    rules: Annotated[Texts, Meta(description="The rules that it lifts.")]
    reason: Text
    namespace: Annotated[Text, Meta(description="A glob. Required for pods.")] = ""
    kind: Annotated[Text, Meta(description="The workload's kind, or Node, or Pool.")] = ""
    name: Annotated[Text, Meta(description="The workload's or node's name, as a glob.")] = ""
    service_account: Annotated[Text, Meta(description="The pods' service account.")] = ""
    pools: Annotated[Texts, Meta(description="Globs. The default is every pool.")] = ()
    expires: Expiry = None
    images: Annotated[Texts, Meta(description="Globs. Every container must match one.")] = ()
    approved_by: Annotated[Text, Meta(description="Shown in the register.")] = ""
    ticket: Annotated[Text, Meta(description="Shown in the register.")] = ""
    clusters: Clusters = ()

    def expired(self, day: date) -> bool:
        return _expired(self.expires, day)

    @property
    def target(self) -> str:
        return "/".join(filter(None, [self.namespace, self.kind, self.name, self.service_account]))


class PodSecurity(_Section, frozen=True):
    """Namespaces in which something other than Pod Security forbids pods that own their node."""

    namespaces: Annotated[Texts, Meta(description="Globs.")]
    reason: Annotated[Text, Meta(description="Shown in the register.")]


class RuleSetting(_Section, frozen=True):
    enabled: bool = True
    severity: Severity | None = None


class BreakGlass(_Section, frozen=True):
    """Whose requests are warned about and audited, and never refused."""

    groups: tuple[Text, ...] = ()
    users: tuple[Text, ...] = ()


class Admission(_Section, frozen=True):
    schedulers: Annotated[
        Texts, Meta(description="The users who may bind pods to a pool's nodes.")
    ] = ("system:kube-scheduler",)
    controllers: Annotated[
        tuple[Text, ...], Meta(description="More users whose owner references are trusted.")
    ] = ()
    pinning: Annotated[
        Literal["pool", "marked", "cluster"],
        Meta(description="With marked or cluster, large pools do not slow ordinary pods."),
    ] = "pool"
    required: Annotated[bool, Meta(description="A scan must find the policies denying.")] = False
    confine: Annotated[bool, Meta(description="Refuse a confined pod that could leave.")] = False
    break_glass: BreakGlass = BreakGlass()


class Injection(_Section, frozen=True):
    """Which admission plugins add tolerations. Switch off those that the API server lacks."""

    namespace_tolerations: Annotated[bool, Meta(description="PodTolerationRestriction.")] = True
    extended_resources: Annotated[bool, Meta(description="ExtendedResourceToleration.")] = True


class ConfigFile(_Section, frozen=True):
    """The config of taint-auditor."""

    version: Literal[1] = 1
    draft: Annotated[bool, Meta(description="Not reviewed yet, so it proves nothing.")] = False
    pools: Annotated[
        tuple[PoolEntry, ...] | None, Meta(description="Absent means the default pool; [] none.")
    ] = None
    taints: Taints | None = None
    exemptions: tuple[Exemption, ...] | None = None
    pod_security: tuple[PodSecurity, ...] | None = None
    rules: Annotated[dict[str, RuleSetting] | None, Meta(description="By rule name.")] = None
    system_exemption: Annotated[
        bool, Meta(description="Exempt DaemonSet pods and mirror pods in kube-system.")
    ] = True
    admission: Admission | None = None
    injection: Injection | None = None
    owner_label: Annotated[
        Text, Meta(description="The label of a workload, or else of its namespace, for its owner.")
    ] = ""
