"""RBAC's subjects, and what one of its rules allows."""

from typing import Literal, Self

from msgspec import Struct

from auditor.kube.refs import Ref

GROUP = "rbac.authorization.k8s.io"
SubjectKind = Literal["User", "Group", "ServiceAccount"]
_ACCOUNT_USER = "system:serviceaccount:"
_ACCOUNTS = "system:serviceaccounts"
_ANY = "*"


def user(name: str) -> Ref:
    """An account, if it is an account's user name."""
    match name.removeprefix(_ACCOUNT_USER).split(":"):
        case [namespace, own] if name.startswith(_ACCOUNT_USER) and namespace and own:
            return account(namespace, own)
    return Ref("", "User", "", name)


def group(name: str) -> Ref:
    return Ref("", "Group", "", name)


def account(namespace: str, name: str) -> Ref:
    return Ref("", "ServiceAccount", namespace, name)


AUTHENTICATED = group("system:authenticated")
KUBELETS = group("system:nodes")
# Each takes in every user, every account, or anyone at all.
EVERYONE = (
    AUTHENTICATED,
    group("system:authenticated:oauth"),  # on OpenShift
    group("system:unauthenticated"),
    group(_ACCOUNTS),
    user("system:anonymous"),
)


def accounts_in(subject: Ref) -> str | None:
    """For a group of accounts, their namespace, or '' for all. None for any other subject."""
    if subject.kind == "Group" and subject.name == _ACCOUNTS:
        return ""
    if subject.kind == "Group" and subject.name.startswith(f"{_ACCOUNTS}:"):
        return subject.name.removeprefix(f"{_ACCOUNTS}:") or None
    return None


def identities(subject: Ref) -> tuple[Ref, ...]:
    """The subject, and the groups that the API server itself puts it, or all its members, in."""
    if subject in (user("system:anonymous"), group("system:unauthenticated")):
        return tuple(dict.fromkeys((subject, group("system:unauthenticated"))))
    found = [subject]
    if subject.kind == "ServiceAccount":
        found.append(group(f"{_ACCOUNTS}:{subject.namespace}"))
    if subject.kind == "ServiceAccount" or accounts_in(subject):
        found.append(group(_ACCOUNTS))
    return tuple(dict.fromkeys((*found, AUTHENTICATED)))


class Resource(Struct, frozen=True, cache_hash=True, gc=False):
    group: str  # '*' if it is unknown
    name: str
    subresource: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """As in pods/exec or deployments.apps."""
        whole, _, subresource = text.partition("/")
        name, _, api_group = whole.partition(".")
        return cls(api_group, name, subresource)

    def __str__(self) -> str:
        own = "." not in self.group or self.group.endswith(".k8s.io")
        return (
            self.name + (f".{self.group}" if not own else "") + f"/{self.subresource}".rstrip("/")
        )


def is_nameless(verb: str, resource: Resource) -> bool:
    """A request to create an object, or to delete many, has no name that a rule could list."""
    return verb == "deletecollection" or (verb == "create" and not resource.subresource)


class PolicyRule(Struct, frozen=True, cache_hash=True, gc=False):
    verbs: frozenset[str]
    groups: frozenset[str]
    resources: frozenset[str]
    names: frozenset[str] = frozenset()  # none means any

    def has_resource(self, resource: Resource) -> bool:
        if resource.group != _ANY and self.groups.isdisjoint((_ANY, resource.group)):
            return False
        if not resource.subresource:
            return _ANY in self.resources or resource.name in self.resources
        spellings = _ANY, *(f"{name}/{resource.subresource}" for name in (resource.name, _ANY))
        return not self.resources.isdisjoint(spellings)

    def has_verb(self, verb: str, resource: Resource) -> bool:
        if self.names and "" not in self.names and is_nameless(verb, resource):
            return False
        return _ANY in self.verbs or verb in self.verbs


EVERYTHING = PolicyRule(frozenset(_ANY), frozenset(_ANY), frozenset(_ANY))
