"""What the definitions take from the config, apart from its tables."""

from collections.abc import Sequence

from auditor.admission.controllers import controllers
from auditor.admission.literals import literal
from auditor.kube.owners import CRON_SUFFIX
from auditor.policy.config.model import ANY, OPAQUE, Config, Pool
from auditor.policy.rules.names import BLANKET_RULE
from auditor.util.globs import to_regex
from auditor.util.words import some

PINNED_MARK = "taint-auditor/pinned"
RELABELLED_MARK = "taint-auditor/relabelled"


def values_for(
    config: Config, pools: Sequence[Pool], pinning: str, *, images: bool
) -> dict[str, str]:
    admission = config.admission
    keys = {taint.key.replace(ANY, "*") for pool in pools for taint in pool.taints}
    families = sum(bool(pool.for_each) for pool in pools)
    return {
        "controllers": literal(controllers(admission)),
        "schedulers": literal(admission.schedulers),
        "break_glass_users": literal(admission.break_glass.users),
        "break_glass_groups": literal(admission.break_glass.groups),
        "blanket_rule_off": literal(not config.enabled(BLANKET_RULE)),
        "and_lists_images": (" && variables.images.all(i, i.matches(e.images))" if images else ""),
        "blanket_effects": literal(refused_blanket_effects(pools)),
        "cron_suffix": literal(CRON_SUFFIX),
        "opaque": literal(OPAQUE),
        "pool_names": f" ({some((p.name for p in pools), 10)})" if pools else "",
        "taint_keys": literal(to_regex("", *sorted(keys))),
        "authorizing_keys": literal(sorted({r.key for pool in pools for r in pool.pod_selector})),
        "flattened": " + ".join(f"lists[{index}]" for index in range(families)) or "[]",
        **_marks(pinning),
    }


def refused_blanket_effects(pools: Sequence[Pool]) -> list[str]:
    """Stock add-ons tolerate every NoExecute taint, which opens no pool that has another taint."""
    opened = [pool for pool in pools if all(taint.effect == "NoExecute" for taint in pool.taints)]
    denying = [pool for pool in pools if pool.admission == "deny"]
    return ["", "NoSchedule", *(["NoExecute"] if {*opened} & {*(denying or pools)} else [])]


def _marks(pinning: str) -> dict[str, str]:
    pinned, relabelled = literal(PINNED_MARK), literal(RELABELLED_MARK)
    odd = f"metadata.?labels[?{relabelled}].orValue('') == 'odd'"
    marked = pinning == "marked"
    return {
        "pinned_mark": pinned,
        "relabelled_mark": relabelled,
        "lacks_pinned_mark": f"!({pinned} in object.metadata.?labels.orValue({{}}))"
        if marked
        else "true",
        "lacks_relabelled_mark": f"(object.{odd}) == (oldObject.{odd})" if marked else "true",
        "why_anywhere": "the mutating policies of pinning: marked did not mark this request, so "
        "have an administrator install them"
        if marked
        else "pinning: cluster guards them all",
    }
