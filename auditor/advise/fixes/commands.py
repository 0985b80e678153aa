"""Edits as shell commands, with comments for what a command cannot do."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import assert_never

from auditor.admission.install import prune_flags
from auditor.admission.render import MUTATING_SINCE
from auditor.advise.fixes import edits, instructions
from auditor.advise.fixes.edits import ChangePodSpec, Edit
from auditor.advise.fixes.operations import Operation, json_patch
from auditor.inventory.kinds.namespace import DEFAULT_TOLERATIONS
from auditor.kube.pod_security import ENFORCE, label_command
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.policy.config.model import ANY
from auditor.util.shell import Kubectl, command, comment, yaml_comment
from auditor.util.words import count, some
from auditor.util.yamltree import steps

_FOR_EVERY_TENANT = (
    " That approves it for every tenant, unless you write the tenant in its name as {value}."
)
_AGAINST_INJECTION = {
    "RuntimeClass": "Give the workload another runtimeClassName, or remove the toleration from the "
    "RuntimeClass if no authorized pod relies on it.",
    "Namespace": f"Remove it from {DEFAULT_TOLERATIONS} there, after giving it to the workloads "
    "that need it.",
    "ComputeClass": "GKE gives it to every pod that selects the class, or whose namespace has it "
    "as its default: choose another class, or give the pool a second taint.",
    "webhook": "The template lacks it. If a webhook or a policy adds it, change that first.",
    "resource": "Remove that request, or give the pool a second taint that is not named after a "
    "resource. If the API server lacks ExtendedResourceToleration, set injection.extendedResources "
    "to false.",
}


@dataclass(frozen=True)
class Invocation:
    """The scan's own arguments, so that a fix reaches the same cluster, config and files."""

    cluster_flags: tuple[str, ...] = ()
    config_flags: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


def as_commands(planned: Iterable[Edit], invocation: Invocation) -> str:
    """Pods are deleted only if the patch before that went through."""
    parts: dict[str, Edit] = {"\n".join(_lines(edit, invocation)): edit for edit in planned}
    text, patched = "", False
    for part, edit in parts.items():
        text += (" &&\n" if patched and isinstance(edit, edits.Delete) else "\n") + part
        patched = isinstance(edit, ChangePodSpec) and edit.where == "cluster"
    return text.strip()


def _lines(edit: Edit, invocation: Invocation) -> Iterator[str]:
    kubectl = Kubectl(invocation.cluster_flags)
    match edit:
        case ChangePodSpec(where="cluster"):
            yield from _patch(edit, kubectl)
        case ChangePodSpec():
            yield from instructions.for_pod_spec(edit)
        case edits.ChangeFile() if edit.origin and edit.origin.revision:
            yield comment(
                f"It is deployed from revision {edit.origin.revision}. In a new revision, or in a "
                f"patch: {', and '.join(edit.words)}. Then update {edit.places}."
            )
        case edits.ChangeFile():
            yield comment(f"In {edit.places}: {', and '.join(edit.words)}.")
        case edits.Obstacle():
            change = f" The change would be: {', and '.join(edit.words)}." if edit.words else ""
            yield comment(edit.reason + change)
        case edits.OfferExemption():
            yield from instructions.for_exemption(edit)
        case edits.StopInjection():
            advice = _AGAINST_INJECTION[edit.injector.kind]
            yield comment(f"The toleration {edit.toleration} comes from {edit.injector}. {advice}")
        case edits.Delete():
            words = ["delete", edit.kind.lower(), "--ignore-not-found", "--wait=false"]
            yield kubectl(*words, namespace=edit.namespace, names=edit.names)
        case edits.TaintNodes():
            if edit.evicts is not None:
                evicted = count(edit.evicts, "pod")
                yield comment(f"This evicts {evicted} of those that this scan saw.")
            yield kubectl(
                "taint", "node", "--overwrite", names=[*edit.nodes, *map(str, edit.taints)]
            )
        case edits.TaintNodeTemplate():
            yield from instructions.for_node_template(edit)
        case edits.LabelNode():
            labels = (f"{k}-" if value is None else f"{k}={value}" for k, value in edit.labels)
            yield kubectl("label", "node", "--overwrite", names=[edit.node, *labels])
        case edits.CorrectFile():
            yield comment(f"Correct {edit.places}: {edit.problem}")
        case edits.InstallPolicies():
            yield from _install(edit, invocation)
        case edits.Approve():
            subject = str(edit.subject)
            tenants = _FOR_EVERY_TENANT if ANY in edit.pool else ""
            yield comment(
                f"If {subject} needs this, add it to the access of pool {edit.pool} with a reason "
                f"and the routes {', '.join(edit.routes)}.{tenants} Otherwise:"
            )
        case edits.RemoveEntries():
            yield from _remove(edit, kubectl)
        case edits.EnforceBaseline():
            yield from _enforce_baseline(edit, kubectl)
        case edits.RunOnInput():
            yield command(*edit.command.split(), *invocation.cluster_flags, *invocation.paths)
        case edits.Advice() | edits.Caution():
            yield comment(edit.text)
        case _:
            assert_never(edit)


def _patch(edit: ChangePodSpec, kubectl: Kubectl) -> Iterator[str]:
    ref = edit.workload
    prefix = (*steps(WORKLOAD_KINDS[ref.kind][2]), "spec")

    def patch(*more: Operation) -> str:
        listed = json_patch([*edit.checks, *more, *edit.operations], prefix)
        once = list({json.dumps(item): item for item in listed}.values())
        words = [
            "patch",
            ref.kind.lower(),
            "--type=json",
            "-p",
            json.dumps(once, separators=(",", ":")),
        ]
        return kubectl(*words, namespace=ref.namespace, names=[ref.name])

    change = ", and ".join([*edit.words, *(["remove any nodeName"] if edit.nodes else [])])
    yield comment(
        f"In {ref}: {change}. This command fails if the object has changed or is already fixed. "
        "If so, scan again."
    )
    if edit.nodes:
        unpinned = patch(Operation.of(("nodeName",), edit.nodes[0], None))
        yield f"{unpinned} 2>/dev/null ||\n{patch(Operation(('nodeName',), None, None))}"
    else:
        yield patch()


def _install(edit: edits.InstallPolicies, invocation: Invocation) -> Iterator[str]:
    yield comment("First fix or exempt the findings that enforcement would block.")
    if not invocation.config_flags:
        yield comment(
            "This scan had no config. If the cluster has one, scan with --config instead."
        )
    yield install_command(edit, invocation)


def install_command(edit: edits.InstallPolicies, invocation: Invocation) -> str:
    version = edit.mutating_version
    flags = [*invocation.config_flags, *(["--mutate"] if edit.mutate else [])]
    flags += [f"--kube-version=1.{MUTATING_SINCE[version]}"] if version else []
    # Without a config, pruning would remove the policies of every real pool.
    prune = prune_flags(version) if invocation.config_flags else []
    render = command("taint-auditor", "admission", "--enforce", *flags)
    return f"{render} | {Kubectl(invocation.cluster_flags)('apply', '--filename=-', *prune)}"


def _enforce_baseline(edit: edits.EnforceBaseline, kubectl: Kubectl) -> Iterator[str]:
    """It is a command only where it is known to stop no pod."""
    name, label = edit.namespace, f"{ENFORCE}=baseline"
    wanted = f"Namespace {name} allows privileged pods. Give it the label {label}"
    if edit.would_stop:
        yield comment(
            f"{wanted}, once these have moved to a namespace that only the platform team may "
            f"write to. It would refuse their next pods: {some(map(str, edit.would_stop), 5)}."
        )
    elif edit.unknown:
        yield comment(
            f"{wanted}, once you know that it allows these, whose next pod is unknown: "
            f"{some(map(str, edit.unknown), 5)}."
        )
    elif edit.source:
        yield comment(
            f"{wanted}, in {edit.source}. None of the pods that were scanned needs more privileges."
        )
    else:
        yield comment(f"Refuse privileged pods in {name}, unless that would stop one of its pods.")
        yield label_command([name], kubectl)


def _remove(edit: edits.RemoveEntries, kubectl: Kubectl) -> Iterator[str]:
    """The command fails unless each entry is still as it was seen."""
    ref, paths = edit.object, " and ".join(f"{edit.field}[{n}]" for n, _ in edit.entries)
    if edit.places:
        yield comment(f"In {edit.places}: remove {paths} from {ref}.")
        return
    if edit.manager:
        yield comment(f"{edit.manager} would undo a patch. In its source, remove from {ref}:")
        yield from yaml_comment({edit.field: [json.loads(text) for _, text in edit.entries]})
        return
    patch = []
    for index, text in reversed(edit.entries):
        path = f"/{edit.field}/{index}"
        patch += [{"op": "test", "path": path, "value": json.loads(text)}]
        patch += [{"op": "remove", "path": path}]
    words = ["patch", f"{ref.kind.lower()}.{ref.group}", "--type=json", "-p"]
    written = json.dumps(patch, separators=(",", ":"))
    yield comment(
        f"Remove {paths} from {ref}, which also removes any other permission that it gives. If "
        "the object has changed, for example by another fix, this command fails: scan again."
    )
    yield kubectl(*words, written, namespace=ref.namespace, names=[ref.name])
