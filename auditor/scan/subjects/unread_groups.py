"""Notes on objects that may make a pool's nodes, and whose kind has no reader."""

from collections import defaultdict
from collections.abc import Iterator

from auditor.inventory.coverage import Note, placed
from auditor.inventory.kinds.node_groups import terraform
from auditor.inventory.kinds.node_groups.unread import ANY_LABEL, UnreadNodeGroup
from auditor.kube import names
from auditor.policy.config.model import Pool
from auditor.scan.subjects.situation import Situation
from auditor.util.words import PLACEHOLDER, some

_TERRAFORM = "Terraform"


def notes(situation: Situation, rules: tuple[str, ...]) -> Iterator[Note]:
    pools = situation.config.pools
    found: dict[tuple[str, tuple[str, ...]], list[UnreadNodeGroup]] = defaultdict(list)
    for group in situation.inventory.of(UnreadNodeGroup):
        labelled = [pool.name for pool in pools if _has_label(group, pool)]
        if ANY_LABEL in group.labels:
            found["node labels from a template", ()].append(group)
        elif labelled:
            implied = [pool.name for pool in pools if _needs_no_label(pool)]
            sign = f"a label of pool {some(labelled)}"
            found[sign, tuple(dict.fromkeys(labelled + implied))].append(group)
        elif group.ref.kind == terraform.SOURCE_KIND:
            found[_TERRAFORM, ()].append(group)
        elif group.has_taints:
            found["taints", ()].append(group)
    for (sign, named), groups in sorted(found.items()):
        places = placed(
            ((unread_node_group.ref, unread_node_group.origin) for unread_node_group in groups), 10
        )
        message = (
            f"{sign} in a kind that is not judged: {places}. "
            "If it makes nodes, check their taints yourself, and then leave it out with --exclude"
        )
        if sign == _TERRAFORM:
            message = (
                f"only Terraform can tell which taints these give their nodes: {places}. Add the "
                "output of `terraform show -json PLAN`, and leave them out with --exclude"
            )
        control_plane = any(
            "ControlPlane" in unread_node_group.ref.kind for unread_node_group in groups
        )
        yield Note(
            "node-group-not-judged",
            message,
            unjudged="nodeTemplates",
            pools=named,
            rules=() if control_plane else rules,
        )


def _has_label(group: UnreadNodeGroup, pool: Pool) -> bool:
    return any(
        key == requirement.key and (requirement.holds(value) or PLACEHOLDER.search(value))
        for requirement in pool.selects
        if not requirement.holds(None)
        for key, value in group.labels
    )


def _needs_no_label(pool: Pool) -> bool:
    """Whether a node can be in it with only the labels that its machine and its cloud give it."""
    return all(
        requirement.holds(None) or names.is_provided(requirement.key)
        for requirement in pool.node_selector
    )
