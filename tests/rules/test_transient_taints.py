"""Which taints come and go, and so can neither guard a pool nor suggest one."""

import pytest

from auditor.advise.audit import Options
from auditor.advise.draft import draft_config
from auditor.inventory.sources.files import read_files
from auditor.kube.taints import Taint, is_transient
from auditor.util.errors import InputError
from tests.support.fixes import patched
from tests.support.objects import BLANKET, POOL, node, owned, pod, stored, workload
from tests.support.run import NOW, config_of, dump, only, scan

TRANSIENT = [
    "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute",
    "node.kubernetes.io/pid-pressure:NoSchedule",
    "eks.amazonaws.com/nodegroup=unschedulable:NoSchedule",
    "remediator.kubernetes.azure.com/unschedulable:NoSchedule",
]
LASTING = [
    "node.kubernetes.io/os=windows:NoSchedule",
    "node.kubernetes.io/role=ingress:NoSchedule",
    "eks.amazonaws.com/nodegroup=ledger:NoSchedule",
]


@pytest.mark.parametrize("text", TRANSIENT)
def test_a_transient_taint_cannot_guard_a_pool(text):
    with pytest.raises(InputError, match=f"{text} is a temporary taint"):
        config_of({"pools": [POOL | {"taints": [text]}]})


@pytest.mark.parametrize("text", LASTING)
def test_a_lasting_taint_can(text):
    (pool,) = config_of({"pools": [POOL | {"taints": [text]}]}).pools
    assert pool.taints == (Taint.parse(text),)


@pytest.mark.parametrize("text", TRANSIENT + LASTING)
def test_init_drafts_a_pool_only_for_a_lasting_taint(text):
    nodes = node("a", {"team": "x"}, [Taint.parse(text).to_json()]), node("b")
    draft = draft_config(read_files([dump(*nodes)], ()), NOW, Options())
    assert (text in draft) == (text in LASTING)


def test_a_key_that_is_transient_with_one_value_is_not_always_so():
    assert not is_transient("eks.amazonaws.com/nodegroup")


def test_a_fix_keeps_the_tolerations_under_kubernetes_own_prefix():
    keys = ("node.kubernetes.io/os", "node.kubernetes.io/not-ready")
    tolerations = [BLANKET, *({"key": key, "operator": "Exists"} for key in keys)]
    agent = stored(owned(pod("agent-x", "a", tolerations), "DaemonSet", "agent"))
    fix = only(scan(node("a"), agent), "blanket-toleration").fix
    template = workload("DaemonSet", "agent", tolerations)
    assert patched(template, fix)["tolerations"] == tolerations[1:]
