"""A node template, with each pool whose nodes it can create."""

from collections.abc import Iterator

from auditor.config.model import Pool
from auditor.inputs import facts
from auditor.inputs.facts import Facts, Labels, NodeFacts, PoolFacts
from auditor.inventory.coverage import Note
from auditor.kinds.node_template import NodeTemplate
from auditor.kube import names
from auditor.subjects._base import Ask, Scan, Subject
from auditor.text.words import PLACEHOLDER


class Input(Facts, frozen=True):
    node: NodeFacts  # one that it would create
    pool: PoolFacts


def _labels_in(template: NodeTemplate, pool: Pool) -> tuple[Labels, list[str]] | None:
    """The labels with which it can make a node of the pool, and those that cannot be told.

    None if it cannot make one.
    """
    labels, unknown = Labels(), []
    open_ended = any(PLACEHOLDER.search(key) for key in template.labels)
    for key in dict.fromkeys(each.key for each in pool.node_selector):
        wanted = [each for each in pool.node_selector if each.key == key]
        allowed = [each for each in template.choices if each.key == key]
        options: list[str | None] = [template.labels.get(key)]
        if key not in template.labels and allowed:
            options = [value for each in (*allowed, *wanted) for value in each.values]
            options += ["any", None]
        fitting = [v for v in options if all(each.holds(v) for each in (*wanted, *allowed))]
        if any(value and PLACEHOLDER.search(value) for value in options) or (
            options == [None] and (open_ended or key in names.MACHINE_LABELS)
        ):
            unknown.append(key)
        elif not fitting:
            return None
        elif fitting[0] is not None:
            labels[key] = fitting[0]
    return labels, unknown


def _questions(scan: Scan) -> Iterator[Ask]:
    for template in scan.inventory.node_templates:
        for pool in () if template.unknown else scan.config.pools:
            if (found := _labels_in(template, pool)) and not found[1]:
                taints, labels = facts.taints(template.taints), Labels(template.labels | found[0])
                node = NodeFacts(found[0], taints, template.group, labels, taints)
                yield Ask(Input(node, facts.pool(pool)), [[template]], pool)


def _doubts(scan: Scan) -> Iterator[Note]:
    for template in scan.inventory.node_templates:
        reasons: list[tuple[str, tuple[str, ...]]] = []
        if template.unknown:
            reasons.append((template.unknown, ()))
        for pool in () if template.unknown else scan.config.pools:
            found = _labels_in(template, pool)
            if found and found[1] and not set(pool.taints) <= set(template.taints):
                why = f"whether it is in pool {pool.name} depends on {', '.join(found[1])}"
                reasons.append((why, (pool.name,)))
        group = f" ({template.group})" if template.group != template.ref.name else ""
        for why, pools in reasons:
            message = f"{template.ref}{group} is unknown: {why}"
            yield Note("template-unknown", message, unjudged="nodeTemplates", pools=pools)


SUBJECT = Subject(
    needs="node templates of a pool",
    questions=_questions,
    per_pool=True,
    part="nodeTemplates",
    doubts=_doubts,
)
