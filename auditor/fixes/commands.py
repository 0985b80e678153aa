"""Edits as shell commands, with comments for what a command cannot do."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, assert_never

from auditor.admission.install import prune_flags
from auditor.admission.render import MUTATING_SINCE
from auditor.fixes import edits
from auditor.fixes.edits import ChangePodSpec, Edit, PodSpecChange
from auditor.fixes.shell import Kubectl, command, comment
from auditor.kinds.namespace import DEFAULT_TOLERATIONS
from auditor.kube import selectors
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.text.words import count

_AGAINST_INJECTION = {
    "RuntimeClass": "Give the workload another runtimeClassName, or remove the toleration from the "
    "RuntimeClass if no authorized pod relies on it.",
    "Namespace": f"Remove it from {DEFAULT_TOLERATIONS} there, after giving it to the workloads "
    "that need it.",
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
    return "\n".join(dict.fromkeys(line for edit in planned for line in _lines(edit, invocation)))


def _lines(edit: Edit, invocation: Invocation) -> Iterator[str]:
    kubectl = Kubectl(invocation.cluster_flags)
    match edit:
        case ChangePodSpec(where="cluster"):
            ref, patch = edit.workload, json.dumps(_merge_patch(edit), separators=(",", ":"))
            words = ["patch", ref.kind.lower(), "--type=merge", "-p", patch]
            yield kubectl(*words, namespace=ref.namespace, names=[ref.name])
        case ChangePodSpec():
            yield comment(_instruction(edit))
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
            taints = " and ".join(map(str, edit.taints))
            yield comment(f"Add {taints} to {edit.path} in {edit.places}.")
        case edits.LabelNode():
            labels = (f"{k}-" if value is None else f"{k}={value}" for k, value in edit.labels)
            yield kubectl("label", "node", "--overwrite", names=[edit.node, *labels])
        case edits.CorrectFile():
            yield comment(f"Correct {edit.places}: {edit.problem}")
        case edits.InstallPolicies():
            yield from _install(edit, invocation, kubectl)
        case edits.Approve():
            subject = str(edit.subject)
            yield comment(
                f"If {subject} needs this, add it to the access of pool {edit.pool} with a reason "
                f"and the routes {', '.join(edit.routes)}. Otherwise:"
            )
        case edits.RemoveEntries():
            yield from _remove(edit, kubectl)
        case edits.RunOnInput():
            yield command(*edit.command.split(), *invocation.cluster_flags, *invocation.paths)
        case edits.Advice():
            yield comment(edit.text)
        case _:
            assert_never(edit)


def _install(
    edit: edits.InstallPolicies, invocation: Invocation, kubectl: Kubectl
) -> Iterator[str]:
    version, flags = edit.mutating_version, [*invocation.config_flags, *["--mutate"] * edit.mutate]
    flags += [f"--kube-version=1.{MUTATING_SINCE[version]}"] if version else []
    yield comment("First fix or exempt the findings that enforcement would block.")
    if not invocation.config_flags:
        yield comment(
            "This scan had no config. If the cluster has one, scan with --config instead."
        )
    # Without a config, pruning would remove the policies of every real pool.
    prune = prune_flags(version) if invocation.config_flags else []
    render = command("taint-auditor", "admission", "--enforce", *flags)
    yield f"{render} | {kubectl('apply', '--filename=-', *prune)}"


def _remove(edit: edits.RemoveEntries, kubectl: Kubectl) -> Iterator[str]:
    """The command fails unless each entry is still as it was seen."""
    ref, paths = edit.object, " and ".join(f"{edit.field}[{n}]" for n, _ in edit.entries)
    if edit.places:
        yield comment(f"In {edit.places}: remove {paths} from {ref}.")
        return
    patch = []
    for index, text in reversed(edit.entries):
        path = f"/{edit.field}/{index}"
        patch += [{"op": "test", "path": path, "value": json.loads(text)}]
        patch += [{"op": "remove", "path": path}]
    words = ["patch", f"{ref.kind.lower()}.{ref.group}", "--type=json", "-p"]
    written = json.dumps(patch, separators=(",", ":"))
    yield comment(
        f"Remove {paths} from {ref}, with all else that this gives it. If that has changed, as by "
        "another fix, this fails: scan again."
    )
    yield kubectl(*words, written, namespace=ref.namespace, names=[ref.name])


def _merge_patch(edit: ChangePodSpec) -> dict[str, Any]:
    patch: dict[str, Any] = {"spec": dict(map(_field, edit.changes))}
    for key in reversed(WORKLOAD_KINDS[edit.workload.kind][2].split(".")):
        patch = {key: patch}
    return patch


def _field(change: PodSpecChange) -> tuple[str, Any]:
    match change:
        case edits.SetTolerations():
            return "tolerations", [each.to_json() for each in change.tolerations] or None
        case edits.RemoveNodeName():
            return "nodeName", None
        case edits.AddNodeSelector():
            return "nodeSelector", selectors.split(change.selector)[0]
        case edits.SetAffinity():
            terms = {"nodeSelectorTerms": [term.to_json() for term in change.terms]}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": terms}
            return "affinity", {"nodeAffinity": required}


def _instruction(edit: ChangePodSpec) -> str:
    change = ", and ".join(dict.fromkeys(part for each in edit.changes for part in _words(each)))
    match edit.where:
        case "node":
            return f"In the static pod manifest on its node: {change or 'remove the pod'}."
        case "owner":
            return f"In the pod template of {edit.workload}: {change or 'keep it off these nodes'}."
        case "replacement":
            again = f" Before creating it again, {change}." if change else ""
            return f"This cannot be changed in place, and nothing recreates it.{again}"
    return f"In {edit.places}: {change}."


def _words(change: PodSpecChange) -> Iterator[str]:
    match change:
        case edits.SetTolerations():
            if change.removed:
                yield f"remove the toleration {' and '.join(sorted(map(str, change.removed)))}"
            if change.for_pool:
                yield f"tolerate the taints of pool {change.for_pool}"
        case edits.RemoveNodeName():
            yield "remove any nodeName"
        case edits.SetAffinity(outside=tuple(ways)):
            needs = " or ".join(" ".join([way.key, way.operator, *way.values]) for way in ways)
            yield f"add {needs} to each term of its required node affinity"
        case edits.AddNodeSelector() | edits.SetAffinity():
            yield f"select the nodes of pool {change.pool}"
