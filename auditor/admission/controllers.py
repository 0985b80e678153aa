"""Whose owner references are believed. Anyone who may create a pod can write one."""

from collections.abc import Sequence

from auditor.policy.config.schema import Admission

CONTROLLER_MANAGER = "system:kube-controller-manager"
_BUILT_IN = (
    "cronjob",
    "daemon-set",
    "deployment",
    "job",
    "replicaset",
    "replication",
    "statefulset",
)


def controllers(admission: Admission) -> Sequence[str]:
    """The users that the admission policies list."""
    accounts = (f"system:serviceaccount:kube-system:{name}-controller" for name in _BUILT_IN)
    return [CONTROLLER_MANAGER, *accounts, *admission.controllers]


def believes_owner(user: str, admission: Admission) -> bool:
    """Whether an object that this user creates counts as belonging to the owner that it names."""
    return user in controllers(admission)
