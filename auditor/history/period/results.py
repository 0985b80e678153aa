"""Saved periods, which are sources too: daily ones roll up into a quarter without their logs."""

from collections.abc import Iterator
from pathlib import PurePosixPath

import msgspec
from msgspec import Raw, Struct

from auditor.history.model import Gap, Period, Shortfall
from auditor.history.period.evidence import PREDATES
from auditor.policy.rules.catalog import CLAIMS
from auditor.report.delivery.seal import Verifier
from auditor.report.delivery.stores import Store, open_store
from auditor.report.model import counted_verdict
from auditor.util.encoding import as_utf8
from auditor.util.errors import InputError

RESULT = "history.json"


class _Version(Struct, rename="camel"):
    schema_version: int


def results_in(
    source: str, verifier: Verifier | None, *, other_than: str | None, with_inventory: bool
) -> Iterator[Period]:
    """`other_than` is the folder that this run writes to, whose earlier result may be outdated."""
    parent, slash, last = source.rstrip("/").rpartition("/")
    store = open_store((parent + slash or ".") if last == RESULT else source)
    names = store.find(RESULT) if last == RESULT else store.walk()
    for path in sorted(PurePosixPath(name) for name in names):
        if path.name == RESULT and PurePosixPath(store.location, path.parent) != PurePosixPath(
            other_than or "\0"
        ):
            yield _result(store, str(path), verifier, with_inventory=with_inventory)


def _result(store: Store, name: str, verifier: Verifier | None, *, with_inventory: bool) -> Period:
    shown, data = f"{store.location.rstrip('/')}/{name}", store.read(name) or b""
    try:
        text = as_utf8(data)
        if (version := msgspec.json.decode(text, type=_Version).schema_version) > 1:
            raise InputError(f"it has format version {version}; upgrade taint-auditor")
        parts = msgspec.json.decode(text, type=dict[str, Raw])
        if not with_inventory:
            parts.pop("inventory", None)
        period = msgspec.json.decode(msgspec.json.encode(parts), type=Period)
        if not (period.start.tzinfo and period.end.tzinfo):
            raise InputError("its times have no zone")
    except (msgspec.DecodeError, UnicodeError, RecursionError, InputError) as error:
        raise InputError(f"{shown}: cannot be read as a period: {error}") from None
    if with_inventory and period.inventory is None:
        raise InputError(
            f"{shown} has no inventory: make it with --audit-log, or with --format inventory"
        )
    problem = verifier.problem(store, name, data) if verifier else ""
    for cluster in period.clusters:
        cluster.verified = cluster.verified and bool(verifier) and not problem
        if problem:
            period.gaps.append(Gap(cluster.name, period.start, period.end, f"{shown}: {problem}"))
    for pool in (pool for pool in period.pools if pool.existed is None):
        pool.existed, verdict = (
            [(period.start, period.end)],
            counted_verdict(pool.verdict, has_claims=False),
        )
        reason = " ".join(pool.reasons) if verdict == "unknown" else PREDATES
        pool.shortfalls = [Shortfall(period.start, period.end, CLAIMS, "unproven", verdict, reason)]
    return period
