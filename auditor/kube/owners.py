"""Finding a pod's workload: its top controller."""

import re
from collections.abc import Mapping

from auditor.kube.refs import Ref

# Kinds that usually stand between a pod and the object that people edit. The climb stops at a
# Deployment or StatefulSet even if an operator owns it, so that a dump of pods alone and a live
# scan give the same finding ids.
GO_BETWEENS = ("ReplicaSet", "Job", "ReplicationController")
_HASH_LABELS = {
    "pod-template-hash": ("apps", "Deployment"),
    "rollouts-pod-template-hash": ("argoproj.io", "Rollout"),
}
# A CronJob names its Jobs by the minute since 1970. The range (2017 to 2046) excludes dates.
CRON_SUFFIX = r"-(2[5-9]|3[0-9])[0-9]{6}$"


def controller_by_name(direct: Ref, labels: Mapping[str, str]) -> Ref:
    """What made a pod's owner, as far as that owner's name and the pod's labels tell."""
    if not direct.is_workload:
        return direct
    if direct.kind == "ReplicaSet":
        for label, (group, kind) in _HASH_LABELS.items():
            if label in labels and direct.name.endswith(suffix := f"-{labels[label]}"):
                return Ref(group, kind, direct.namespace, direct.name.removesuffix(suffix))
    elif direct.kind == "Job" and (minute := re.search(CRON_SUFFIX, direct.name)):
        return Ref("batch", "CronJob", direct.namespace, direct.name[: minute.start()])
    return direct
