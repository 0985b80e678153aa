"""Drafting each pool's `access` from who holds a route today."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime

from auditor.advise.audit import Options, audit
from auditor.advise.drafting.entries import DraftedApproval, every
from auditor.inventory.inventory import Inventory
from auditor.kube import names
from auditor.kube.rbac import EVERYONE
from auditor.kube.refs import Ref
from auditor.policy.config.model import ANY, Config, value_in
from auditor.policy.config.schema import Approval
from auditor.policy.rules.routes import ROUTES
from auditor.report.model import Holder, PoolPicture
from auditor.util.errors import IncompleteError

_Held = list[tuple[PoolPicture, Holder]]


def draft_approvals(
    inventory: Inventory, config: Config, now: datetime, options: Options
) -> tuple[dict[str, list[DraftedApproval]], list[str]]:
    """The entries by pool or family, and remarks for the top of the draft."""
    report = audit(inventory, config, now, replace(options, allow_partial=True, needs_access=True))
    for note in report.coverage.notes:
        if note.level == "error" or note.code == "rbac-unread":
            raise IncompleteError(note.message)
    remarks = [f"REVIEW: {note}" for pool in report.pools for note in pool.access_notes]
    drafts = {}
    for declared in config.pools:
        pools = [pool for pool in report.pools if (pool.family or pool.name) == declared.name]
        by_name: dict[tuple[str, str], _Held] = defaultdict(list)
        for pool in pools:
            for holder in (holder for holder in pool.access or () if holder.standing != "system"):
                if why := _left_out(holder):
                    remarks.append(f"REVIEW: {holder.kind} {holder.target} is not approved: {why}")
                else:
                    by_name[holder.kind, _written(holder, pool, pools)].append((pool, holder))
        drafts[declared.name] = list(_entries(by_name, len(pools), now.date()))
    return drafts, list(dict.fromkeys(remarks))


def _left_out(holder: Holder) -> str:
    """Why a draft must not approve it, or ''."""
    subject = Ref("", holder.kind, holder.namespace, holder.name)
    if subject in EVERYONE:
        return f"that would approve everyone. {holder.routes[0].via[0]}"
    odd = holder.namespace and not re.fullmatch(
        names.ACCOUNT_GLOB, re.sub("[*?]", "!", holder.target)
    )
    return "its name is not valid in a config" if odd or ANY in holder.name else ""


def _written(holder: Holder, pool: PoolPicture, family: Sequence[PoolPicture]) -> str:
    """Its name, with {value} where that has its tenant's, unless it is in every tenant's pool."""
    value = value_in(pool.family or "", pool.name)
    everywhere = len(family) > 1 and all(
        any((h.kind, h.target) == (holder.kind, holder.target) for h in pool.access or ())
        for pool in family
    )
    if not value or everywhere:
        return holder.target
    word = rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])"
    return re.sub(word, ANY, holder.target, count=1)


def _entries(
    by_name: dict[tuple[str, str], _Held], members: int, today: date
) -> Iterator[DraftedApproval]:
    for (kind, name), held in sorted(by_name.items()):
        chains = {r.route: r.via for _, holder in reversed(held) for r in holder.routes}
        routes = tuple(route for route in ROUTES if route in chains)
        why = f"{'; '.join(chains[routes[0]])}."
        if len(held) < members:
            pools = every(pool.name for pool, _ in held)
            whom = "every tenant's own" if ANY in name else "it for every tenant"
            why += f" Seen only in {pools}, and this approves {whom}."
        approval = Approval(
            f"REVIEW: it held these routes on {today}",
            user=name if kind == "User" else "",
            group=name if kind == "Group" else "",
            service_account=name if kind == "ServiceAccount" else "",
            routes=routes,
        )
        yield DraftedApproval(approval, why)
