"""From no config to `isolated` on a real control plane, by the steps that each scan prints."""

import json
import re
from pathlib import Path

import yaml

from auditor.inventory.filtered import WHOLE_DUMP
from tests.support.cluster import paste, started
from tests.support.objects import node, pod, workload
from tests.support.proven import namespace
from tests.support.rbac import PCI, TAINT, pci_node
from tests.support.run import cli, found, write


def test_the_printed_steps_lead_to_isolated_and_a_dump_agrees(cluster):
    def scan(verdict):
        printed = cli("scan", "--kubeconfig", cluster.kubeconfig, "--fail-on=never", code=0).stdout
        assert printed.startswith(f"{verdict}  pool pci"), printed
        return printed.partition("\n\n")[0]

    def edit(change):
        config = yaml.safe_load(Path("taint-auditor.yaml").read_text())
        change(config)
        write("taint-auditor.yaml", yaml.safe_dump(config))

    def last_line(printed):
        return printed.splitlines()[-1].strip()

    api = workload("Deployment", "api", [TAINT], namespace="pci-a", nodeSelector={"pool": "pci"})
    cluster.create(pci_node(), node("g1"), api, workload("CronJob", "export", namespace="pci-a"))
    cluster.placed("api", namespace="pci-a")

    paste(cluster, re.search(r"taint-auditor init .*", scan("UNKNOWN"))[0])
    assert "delete `draft: true`" in " ".join(scan("UNKNOWN").split())
    edit(lambda config: config.pop("draft"))

    assert "`confine: false` if they need not" in " ".join(scan("CLEAN").split())
    edit(lambda config: config["pools"][0].update(confine=False))

    approval = yaml.safe_load(last_line(scan("CLEAN")))
    edit(lambda config: config["pools"][0].update(approval))
    paste(cluster, last_line(scan("CLEAN")))
    cluster.settle()
    scan("ISOLATED")

    for output in ("json", "yaml"):
        path = write(f"dump.{output}", paste(cluster, WHOLE_DUMP.replace("json", output)))
        assert cli("scan", path, "--require=isolated", code=0).stdout.startswith("ISOLATED")
    cluster.unadmit()
    scan("CLEAN")


def test_a_namespaces_annotations_are_read_as_the_server_reads_them(tmp_path_factory):
    plugins = ["--enable-admission-plugins=PodTolerationRestriction,PodNodeSelector"]
    spellings = {
        "title": str.title,
        "upper": str.upper,
        "kelvin": lambda k: k.replace("k", "\u212a"),
    }
    with started(tmp_path_factory, controllers=False, flags=plugins) as cluster:
        cluster.create(pci_node(), node("g1"))
        for name, spell in spellings.items():
            annotations = {
                "defaultTolerations": json.dumps([{spell(k): v for k, v in TAINT.items()}]),
                "node-selector": " pool = pci ,zone=a",
            }
            annotations = {f"scheduler.alpha.kubernetes.io/{k}": v for k, v in annotations.items()}
            cluster.plane.call("POST", "/api/v1/namespaces", namespace(name, annotations))
            cluster.create(workload("Deployment", "web", namespace=name))
            made = cluster.try_create(pod("web", namespace=name), "admin", dry=True).json()["spec"]
            assert TAINT in made["tolerations"]
            assert made["nodeSelector"] == {"pool": "pci", "zone": "a"}
        config = {"pools": [PCI | {"namespaces": ["title"], "confine": True}]}
        report = cluster.scan(config=config, code=1)
        assert found(report, "unauthorized-toleration", "pod-not-confined") == {
            "unauthorized-toleration high upper/web",
            "unauthorized-toleration high kelvin/web",
        }
