"""Files that other projects published. They are not part of this repository."""

import pytest

from auditor.advise.audit import Options
from auditor.advise.draft import draft_config
from auditor.inventory.sources.files import read_files
from auditor.policy.config.load import parse_config
from auditor.report import formats
from tests.support.run import NOW, found, scan_paths, shared


@pytest.mark.parametrize(
    ("name", "nodes", "pods", "blanket", "exempt"),
    [
        ("troubleshoot-k3s", 1, 13, 0, 0),
        ("sonobuoy-kind", 1, 22, 7, 6),
        ("must-gather-openshift", 6, 239, 81, 0),
    ],
)
def test_dumps(name, nodes, pods, blanket, exempt):
    folder = shared(f"real/dumps/{name}")
    report = scan_paths(folder)
    wide = [f.status for f in report.findings if f.rule == "blanket-toleration" for _ in f.objects]
    assert (report.coverage.nodes, report.coverage.pods, len(wide), wide.count("exempt")) == (
        nodes,
        pods,
        blanket,
        exempt,
    )
    assert report.exit_code("high") == 0
    assert len(formats.render("table", report).splitlines()) <= 50
    drafted = parse_config(draft_config(read_files([str(folder)]), NOW, Options()).encode())
    assert [pool.name for pool in drafted.pools] == ["control-plane"] * (nodes > 1)


def test_manifests():
    report = scan_paths(shared("real/manifests"))
    low = (
        "default/ebs-csi-controller",
        "default/ebs-csi-node",
        "logging/fluent-bit",
        "monitoring/node-exporter",
        "kube-flannel/kube-flannel-ds",
    )
    assert found(report) == {
        "blanket-toleration high kube-system/calico-typha",
        *(f"blanket-toleration low {name}" for name in low),
    }
    assert {f.name for f in report.findings if f.status == "exempt"} == {"calico-node", "aws-node"}


def test_node_templates():
    for path in shared("real/templates").iterdir():
        report = scan_paths(path)
        expected = ["control-plane-untainted", "default-taint-dropped"] * (
            "control-plane" in path.name
        )
        assert ([f.rule for f in report.findings], report.complete) == (expected, True), path.name
