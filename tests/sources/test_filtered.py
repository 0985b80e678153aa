"""A dump that shows itself to be filtered is partial."""

from tests.support.objects import guarded, listed, node, pod, stored, workload
from tests.support.rbac import account
from tests.support.run import codes, scan, scan_paths, write

REAL = node("g1") | {"status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}
WEB = stored(pod("web", "g1"))


def test_real_nodes_with_the_pods_of_one_namespace():
    report = scan(guarded(), REAL, WEB)
    assert (codes(report), report.exit_code("never")) == (["dump-filtered"], 3)
    assert scan(guarded(), REAL, WEB, pod("dns", "g1", namespace="kube-system")).complete
    assert scan(guarded(), node("g1"), WEB).complete


def test_a_new_cluster_has_pods_in_one_namespace_and_accounts_in_more():
    assert scan(guarded(), REAL, WEB, stored(account("kube-public/default"))).complete


def test_workloads_with_running_pods_of_which_none_is_there():
    def with_ready(kind, **status):
        return stored(workload(kind, "db", namespace="data")) | {"status": status}

    for made in (
        with_ready("StatefulSet", readyReplicas=1),
        with_ready("DaemonSet", numberReady=2),
    ):
        assert codes(scan(guarded(), node("g1"), WEB, made)) == ["dump-filtered"]
        assert scan(guarded(), node("g1"), made).complete  # it has no pods, which it says
    assert scan(guarded(), node("g1"), WEB, with_ready("Deployment", replicas=1)).complete


def test_the_empty_list_of_a_refused_kubectl_beside_real_nodes():
    nodes, pods = write("nodes.json", listed([guarded(), REAL])), write("pods.json", listed([]))
    report = scan_paths(nodes, pods)
    assert (codes(report)[0], report.exit_code("never")) == ("file-incomplete", 3)
    assert scan_paths(nodes, write("nodepools.json", listed([]))).complete
    others = write("more.json", listed([WEB, stored(pod("dns", "g1", namespace="kube-system"))]))
    assert scan_paths(nodes, pods, others).complete
