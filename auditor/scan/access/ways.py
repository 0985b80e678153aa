"""Asking the routes' Rego which permissions on a target give which route."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from auditor.policy.engines.base import Engine
from auditor.policy.rules.catalog import ROOT_PACKAGE, Module
from auditor.policy.rules.routes import ROUTES, Route, route_modules
from auditor.util.errors import IncompleteError


class _Data(Struct, frozen=True, cache_hash=True, rename="camel", forbid_unknown_fields=True):
    pass


class RouteInput(_Data, frozen=True):
    """The input of a route. It never names the target, so few are distinct."""

    target: Literal[
        "workloads",  # those that a pool lets in, also ones that do not exist yet
        "replicasets",  # of a workload that is exempt by name
        "pods",  # that a pool lets in
        "secrets",  # of the namespaces that a pool authorizes
        "nodes",
        "policies",
        "namespace",  # that a pool or an exemption names
        "user",
        "group",
        "account",
        "account-pods",  # that run as an account
        "account-workloads",  # of a custom kind, beside an account
        "account-secrets",  # in which an account's token may be stored
        "constrained",  # an identity among `resource`, for impersonation in the mode `kind`
        "node-owning-pods",  # on a node where an account has a pod
        "hosts",  # those nodes
        "binding",  # a new one, of `kind`, to a role of `resource`
        "role",
    ]
    kind: str = ""  # '' for any
    resource: str = ""  # for a kind that the routes cannot know
    exempt: bool = False
    pinned_images: bool = False
    glob: bool = False
    exists: bool = False
    kubelets: bool = False  # the group is theirs
    # For workloads as a way onto a node: whether a label of their namespace is in the way.
    pod_security: Literal["", "none", "label"] = ""
    connect_needs_create: bool = False  # the API server is known to be 1.35 or newer


class Need(_Data, frozen=True):
    """policies/rego/routes/needs.rego explains the fields."""

    verbs: tuple[str, ...]
    resources: tuple[str, ...]
    on_target: bool = False
    names: tuple[str, ...] = ()  # a rule with resourceNames must list one of these
    scope: Literal["namespace", "cluster", "anywhere"] = "namespace"


class Way(_Data, frozen=True):
    needs: tuple[Need, ...]
    only: Literal["", "schedulers", "controllers", "breakGlass"] = ""  # who, by the config
    outcome: str = ""  # what it then does to the target, in words


Ways = list[tuple[Route, Way]]
AskRoutes = Callable[[RouteInput], Ways]


class _Routes:
    """The routes, as an engine loads them."""

    def __init__(self) -> None:
        self.modules = route_modules()
        self.entries = {"target": "about_target"}

    def entry_point(self) -> Module:
        parts = (f"{json.dumps(name)}: data.{ROOT_PACKAGE}.routes.{name}.ways" for name in ROUTES)
        source = f"package {ROOT_PACKAGE}.entry\n\nabout_target := {{{', '.join(parts)}}}\n"
        return Module(Path("entry.rego"), source)

    def read(self, result: Any, _: str) -> Ways:
        try:
            found = msgspec.convert(result, dict[Route, list[Way]])
        except msgspec.ValidationError as error:
            raise IncompleteError(
                f"the routes' `ways` are undefined or malformed: {error}"
            ) from None
        return [(name, way) for name in ROUTES for way in sorted(found[name], key=_order)]


def _order(way: Way) -> tuple[object, ...]:
    """The simplest first, and the same in every engine."""
    return bool(way.only), len(way.needs), [(need.verbs, need.resources) for need in way.needs]


def load_routes(engine: Engine) -> AskRoutes:
    """They are compiled for the first question, since most inputs have no RBAC."""
    evaluate = cache(lambda: engine.load(_Routes()))
    return cache(lambda question: evaluate()("target", [question])[0])
