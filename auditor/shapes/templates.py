"""Whether a node template can create a pool's nodes."""

from collections.abc import Sequence

from auditor.config.model import Pool
from auditor.inventory.coverage import Note
from auditor.kinds.node_template import NodeTemplate
from auditor.kube import names
from auditor.shapes import inputs
from auditor.shapes.sheet import Sheet
from auditor.text.words import PLACEHOLDER

UNKNOWN = "template-unknown"


def _labels_in(template: NodeTemplate, pool: Pool) -> tuple[dict[str, str], list[str]] | None:
    """The labels with which it can make a node of the pool, and those that cannot be told.

    None if it cannot make one.
    """
    labels, unknown = {}, []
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


def ask_about_templates(
    sheet: Sheet, templates: Sequence[NodeTemplate], pools: Sequence[Pool]
) -> None:
    for number, template in enumerate(templates):
        for pool in () if template.unknown else pools:
            if (found := _labels_in(template, pool)) and not found[1]:
                facts = {
                    "node": inputs.node(found[0].items(), template.taints),
                    "pool": inputs.pool(pool),
                }
                sheet.ask("template-pool", number, [template], facts.copy, pool)


def unknown_templates(templates: Sequence[NodeTemplate], pools: Sequence[Pool]) -> list[Note]:
    """A note for each template that neither passes nor fails."""
    notes = []
    for template in templates:
        reasons = [template.unknown] if template.unknown else []
        for pool in () if template.unknown else pools:
            found = _labels_in(template, pool)
            if found and found[1] and not set(pool.taints) <= set(template.taints):
                reasons.append(
                    f"whether it is in pool {pool.name} depends on {', '.join(found[1])}"
                )
        group = f" ({template.group})" if template.group != template.ref.name else ""
        notes += [Note(UNKNOWN, f"{template.ref}{group} is unknown: {why}") for why in reasons]
    return notes
