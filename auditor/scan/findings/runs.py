"""Owners that live for one run, and the name that all runs of one job share.

Only findings go by that name. Exemptions and admission still see each run's own.
"""

import re

from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref

_SPARK = (("sparkoperator.k8s.io/scheduled-app-name",), ("spark-app-name",))
# Each kind, with the sets of its pods' labels that name the job. The first that a pod has counts.
_SHORT_LIVED: dict[tuple[str, str], tuple[tuple[str, ...], ...]] = {
    ("tekton.dev", "TaskRun"): (
        ("tekton.dev/pipeline", "tekton.dev/pipelineTask"),
        ("tekton.dev/task",),
        ("tekton.dev/clusterTask",),
    ),
    ("argoproj.io", "Workflow"): (),
    ("actions.github.com", "EphemeralRunner"): (("actions.github.com/scale-set-name",),),
    ("build.openshift.io", "Build"): (),
    ("", "Pod"): _SPARK,
}
# A counter or a time, a hash, or the five characters that generateName adds.
_GENERATED = re.compile(r"[0-9]+|(?=.*[0-9])([0-9a-f]{4,}|[0-9a-z]{5})|[b-df-hj-np-tv-xz]{5}")


def filed_under(pod: Pod) -> Ref:
    """Its workload, with `*` for whatever tells one run from the next."""
    ref = pod.workload
    naming = _SHORT_LIVED.get((ref.group, ref.kind))
    if ref.kind == "SparkApplication" and _SPARK[0][0] in pod.labels:
        naming = _SPARK
    alone = ref.kind == "Pod" and not pod.owner and "spark-role" not in pod.labels
    if naming is None or alone or pod.state == "manifest" or pod.static:
        return ref
    keys = next((keys for keys in naming if all(map(pod.labels.get, keys))), None)
    first, *rest = ("-".join(pod.labels[key] for key in keys) if keys else ref.name).split("-")
    parts = [first, *("*" if _GENERATED.fullmatch(part) else part for part in rest)]
    name = re.sub(r"(-\*)+", "-*", "-".join(parts) + ("-*" if keys else ""))
    return Ref(ref.group, ref.kind, ref.namespace, name)
