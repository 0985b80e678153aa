"""Comments for the changes that no command should make, with their YAML."""

from collections.abc import Iterator

from auditor.advise.fixes.edits import ChangePodSpec, OfferExemption, TaintNodeTemplate
from auditor.advise.fixes.operations import excerpt
from auditor.inventory.kinds.node_groups import terraform
from auditor.report.model import REVIEW
from auditor.util.shell import comment, yaml_comment


def for_pod_spec(edit: ChangePodSpec) -> Iterator[str]:
    change = ", and ".join(edit.words)
    otherwise = change or "keep it off these nodes"
    match edit.where:
        case "node":
            yield comment(f"In the static pod manifest on its node: {change or 'remove the pod'}.")
            return
        case "replacement":
            again = f" Before creating it again, {change}." if change else ""
            yield comment(
                f"It cannot be changed in place, and no controller would recreate it.{again}"
            )
            return
        case "source":
            yield comment(
                f"{edit.by} would undo a patch. In its values or manifests, for {edit.workload}: "
                f"{otherwise}."
            )
        case _:
            yield comment(f"Its pods come from {edit.by}. Change that, and not them: {otherwise}.")
    for side, words in (("seen", "Remove from"), ("value", "Add to")):
        if shown := excerpt(edit.operations, side):
            terms = (
                ", in each required term" if side == "value" and edit.touches("affinity") else ""
            )
            yield comment(f"{words} the pod spec{terms}:")
            yield from yaml_comment(shown)


def for_node_template(edit: TaintNodeTemplate) -> Iterator[str]:
    template, taints = edit.template, " and ".join(map(str, edit.taints))
    if template.manager and template.from_cluster:
        yield comment(
            f"In the source of {template.manager}, add to {template.path} of {template.ref}:"
        )
        yield from yaml_comment([taint.to_json() for taint in edit.taints])
    elif template.ref.kind == terraform.KIND:
        yield comment(
            f"In Terraform's source, add {taints} to {template.path} of {template.group}."
        )
    else:
        yield comment(f"Add {taints} to {template.path} in {edit.places}.")


def for_exemption(edit: OfferExemption) -> Iterator[str]:
    entry: dict[str, object] = {"rules": list(edit.rules), **dict(edit.target)}
    entry |= {"pools": list(edit.pools)} if edit.pools else {}
    if edit.is_needed:
        yield comment(
            "First add to the config's exemptions, and apply any admission policies again:"
        )
    else:
        yield comment("To accept it instead, add to the exemptions in the config:")
    yield from yaml_comment([entry | {"reason": f"{REVIEW} and say why it belongs here"}])
