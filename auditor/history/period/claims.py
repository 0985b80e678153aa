"""Each of a pool's claims in its worst state of a period."""

from collections.abc import Sequence

from auditor.history.model import Episode
from auditor.history.records.model import RecordedPool
from auditor.policy.rules.catalog import CLAIMS, Claim, builtin
from auditor.report.model import CLAIM_STATES, ClaimResult, ClaimState
from auditor.util.words import count, some

_PREDATES = "A scan's release had no claims: choose a period after the upgrade."
_IN_SCANS = {
    "fails": "It failed in {}.",
    "waived": "It was waived in {}.",
    "holds": "It held in {}.",
}


def worst_claims(
    name: str, scanned: Sequence[RecordedPool], episodes: Sequence[Episode], doubt: str
) -> dict[Claim, ClaimResult]:
    """`episodes` bear on the pool. `doubt` says why some time is unknown, or is ''."""
    of_rules = {rule.name: rule.claim for rule in builtin().rules}
    found = {}
    for claim in CLAIMS:
        against = dict.fromkeys(
            f"{episode.kind} {episode.target}"
            for episode in episodes
            if of_rules.get(episode.rule) == claim
            if claim != "occupants" or episode.verdicts[name] == "breached"
        )
        seen = [_state_in(pool, claim) for pool in scanned]
        state, reason = min(
            reversed(seen), key=lambda pair: CLAIM_STATES.index(pair[0]), default=("unproven", "")
        )
        if against:
            found[claim] = ClaimResult("fails", f"It failed because of {some(against)}.")
        elif state == "unproven" or (doubt and state == "holds"):
            found[claim] = ClaimResult("unproven", reason or doubt or "No scan saw the pool.")
        else:
            scans = count(sum(own == state for own, _ in seen), "scan")
            found[claim] = ClaimResult(state, _IN_SCANS[state].format(scans))
    return found


def _state_in(pool: RecordedPool, claim: Claim) -> tuple[ClaimState, str]:
    own = ((state, reason) for name, state, reason in pool.claims if name == claim)
    return next(own, ("unproven", _PREDATES))
