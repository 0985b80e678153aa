"""A node template, with each pool whose nodes it can create."""

from collections.abc import Iterator

from auditor.inventory.coverage import Note
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.kube import names, selectors
from auditor.kube.selectors import Selector
from auditor.policy.config.model import Pool
from auditor.scan.inputs import facts
from auditor.scan.inputs.facts import Labels, NodeFacts, NodeInPool
from auditor.scan.subjects import unread_groups
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject
from auditor.util import globs
from auditor.util.words import PLACEHOLDER, some

# What any node may get from its machine, its cloud or a storage driver.
_OPEN_LABELS = (*sorted(names.MACHINE_LABELS), "topology.*/*")


def _labels_in(template: NodeTemplate, pool: Pool) -> tuple[Labels, list[str]] | None:
    """The labels with which it can make a node of the pool, and those that cannot be told.

    None if it cannot make one.
    """
    labels, unknown = Labels(), []
    written = (*template.labels, *(requirement.key for requirement in template.choices))
    open_ended = any(map(PLACEHOLDER.search, written))
    for key in dict.fromkeys(requirement.key for requirement in pool.node_selector):
        wanted = tuple(requirement for requirement in pool.node_selector if requirement.key == key)
        allowed = tuple(requirement for requirement in template.choices if requirement.key == key)
        options: list[str | None] = [template.labels.get(key)]
        if key not in template.labels and allowed:
            options = selectors.values_to_try(allowed + wanted)
        if key not in template.labels and not _is_within_bounds(template, key, wanted):
            return None
        fitting = [
            v for v in options if all(requirement.holds(v) for requirement in (*wanted, *allowed))
        ]
        if any(value and PLACEHOLDER.search(value) for value in options) or (
            options == [None]
            and template.may_have(key, None)
            and (open_ended or globs.matches(key, *_OPEN_LABELS, *template.open_labels))
        ):
            unknown.append(key)
        elif not fitting:
            return None
        elif fitting[0] is not None:
            labels[key] = fitting[0]
    return labels, unknown


def _is_within_bounds(template: NodeTemplate, key: str, wanted: Selector) -> bool:
    return all(
        any(template.may_have(key, value) for value in requirement.values)
        for requirement in wanted
        if requirement.operator == "In"
    )


def may_make(template: NodeTemplate, pool: Pool) -> bool:
    return _labels_in(template, pool) is not None


def _doubt(template: NodeTemplate, pool: Pool, unknown_labels: list[str]) -> str:
    """Why a template that may make the pool's nodes can neither pass nor fail, or ''."""
    missing = set(pool.taints) - set(template.taints)
    if missing and unknown_labels:
        return (
            f"whether it is in pool {pool.name} depends on {', '.join(unknown_labels)}. Set that "
            "in the template, or add the pool's taints"
        )
    adding = []
    for source in template.uncertain:
        if source.adds is None or any(PLACEHOLDER.search(str(taint)) for taint in source.adds):
            return source.why
        if missing.intersection(source.adds):
            adding.append(source.why)
            missing -= set(source.adds)
    return adding[0] if adding and not missing else ""


def _questions(situation: Situation) -> Iterator[Question]:
    for template in situation.inventory.node_templates:
        for pool in () if template.unknown else situation.config.pools:
            found = _labels_in(template, pool)
            if found and not found[1] and not _doubt(template, pool, []):
                taints, labels = facts.taints(template.taints), Labels(template.labels | found[0])
                node = NodeFacts(found[0], taints, (), template.group, labels, taints)
                yield Question(NodeInPool(node, facts.pool(pool)), [template], pool)


def _doubts(situation: Situation) -> Iterator[Note]:
    rules = situation.claiming("template-pool")
    for template in situation.inventory.node_templates:
        group = f" ({template.group})" if template.group != template.ref.name else ""
        name = f"{template.ref}{group}"
        reached = {
            pool: found[1]
            for pool in situation.config.pools
            if (found := _labels_in(template, pool))
        }
        if template.unknown:
            message = f"{name} is unknown: {template.unknown}"
            yield Note("template-unknown", message, unjudged="nodeTemplates")
        doubted = set()
        for pool in () if template.unknown else reached:
            if pool.family not in doubted and (why := _doubt(template, pool, reached[pool])):
                doubted.add(pool.name)
                pools = [pool, *situation.config.members_of(pool)]
                yield _unjudged("template-unknown", f"{name} is unknown: {why}", pools, rules)
        if refused := [key for key in template.kubelet_labels if not names.kubelet_may_set(key)]:
            message = (
                f"{name} cannot work: a kubelet refuses to start with {some(refused)} in "
                "--node-labels. Have a controller or an administrator set such a label"
            )
            yield _unjudged("template-label-refused", message, list(reached), rules)
    yield from unread_groups.notes(situation, rules)


def _unjudged(code: str, message: str, pools: list[Pool], rules: tuple[str, ...]) -> Note:
    if not pools:
        return Note(code, message)
    named = tuple(pool.name for pool in pools)
    return Note(code, message, unjudged="nodeTemplates", pools=named, rules=rules)


SUBJECTS = [
    Subject(
        "template-pool",
        NodeInPool,
        _questions,
        needs="node templates of a pool",
        per_pool=True,
        part="nodeTemplates",
        doubts=_doubts,
    )
]
