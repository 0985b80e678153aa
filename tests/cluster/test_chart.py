"""From `helm install` to the HTML on a laptop."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from auditor.inventory.sources.cluster.api import Api
from auditor.inventory.sources.cluster.credentials import Credentials
from auditor.report.delivery import openreports
from auditor.util.errors import IncompleteError
from tests.support.cluster import paste, path_of, shell_env
from tests.support.keys import key_pair
from tests.support.objects import BLANKET, POOL, guarded, node, pod
from tests.support.run import ROOT, cli, scan, shared, write
from tests.support.services import s3_server
from tests.support.tenants import EVERY_TENANT, FAMILY, nodes, taint_of
from tests.support.watching import period_of, visitors, watches
from tests.support.webhook import webhook
from tools.install import BIN
from tools.processes import free_port, wait_for

REPORTS = "/apis/openreports.io/v1alpha1"


@pytest.fixture(scope="module")
def crds(running_cluster):
    for path in shared("real/schemas").glob("openreports.io_*.yaml"):
        running_cluster.plane.kubectl("create", "-f", str(path))
    running_cluster.plane.kubectl("wait", "--for=condition=established", "crd", "--all")


def published(cluster):
    items = [
        item
        for kind in ("reports", "clusterreports")
        for item in cluster.plane.call("GET", f"{REPORTS}/{kind}")["items"]
    ]
    return {(item["metadata"].get("namespace"), item["metadata"]["name"]): item for item in items}


def restricted_namespace(cluster, name):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})


def bind_claim(cluster, namespace):
    """As the volume's controller would. Until then the scheduler places no pod that has it."""
    claim = {"namespace": namespace, "name": "audit"}
    spec = {"capacity": {"storage": "5Gi"}, "accessModes": ["ReadWriteOnce"], "claimRef": claim}
    volume = {"metadata": {"name": namespace}, "spec": spec | {"hostPath": {"path": "/none"}}}
    cluster.plane.call("POST", "/api/v1/persistentvolumes", volume)
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/audit"
    cluster.plane.call("PATCH", path, {"metadata": bound, "spec": {"volumeName": namespace}})

    def is_placed():
        """The scheduler may take minutes to try a pod again that it has given up on."""
        for made in cluster.pods(namespace):
            if made["status"].get("conditions") and not made["spec"].get("nodeName"):
                cluster.plane.request("DELETE", path_of(made | {"kind": "Pod"}))
        return any(made["spec"].get("nodeName") for made in cluster.pods(namespace))

    wait_for(is_placed, "the pod with the volume", 30)


def test_the_plain_manifest_passes_pod_security_and_its_own_audit(cluster):
    manifest = ROOT / "deploy/taint-auditor.yaml"
    restricted_namespace(cluster, "taint-auditor")
    cluster.plane.kubectl("apply", "-f", str(manifest))
    cluster.plane.kubectl(
        "create", "job", "now", "--from=cronjob/taint-auditor", "-n", "taint-auditor"
    )
    cluster.plane.kubectl(
        "wait", "--for=jsonpath={.status.active}=1", "job/now", "-n", "taint-auditor"
    )
    assert len(cluster.pods("taint-auditor")) == 1
    assert json.loads(cli("scan", manifest, "--format", "json", code=0).stdout)["findings"] == []
    (role,) = (
        each
        for each in yaml.safe_load_all(manifest.read_text())
        if each and each["kind"] == "ClusterRole"
    )
    assert {verb for rule in role["rules"] for verb in rule["verbs"]} == {"list"}


def test_the_cronjobs_own_command_produces_every_report_and_publishes(cluster, crds, tmp_path):
    plane = cluster.plane
    cluster.create(guarded(), pod("intruder", "r1"))
    restricted_namespace(cluster, "audit")
    write("taint-auditor.yaml", yaml.safe_dump({"pools": [POOL | {"name": "vault"}]}))
    values = [
        "--set-file=config=taint-auditor.yaml",
        "--set=clusterName=prod,publish=true,reports.url=s3://audit,reports.secretName=bucket,reports.history=2",
        "--set=signing.secretName=seal,signing.key=tls.key",
    ]
    subprocess.run(
        [
            "helm",
            "install",
            "taint-auditor",
            ROOT / "deploy/chart",
            "-n",
            "audit",
            f"--kubeconfig={cluster.kubeconfig}",
            *values,
        ],
        check=True,
    )
    cron = plane.call("GET", "/apis/batch/v1/namespaces/audit/cronjobs/taint-auditor")["spec"]
    spec = cron["jobTemplate"]["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    # As the kubelet would mount the Secret.
    (volume,) = (volume for volume in spec["volumes"] if "secret" in volume)
    (mount,) = (m["mountPath"] for m in container["volumeMounts"] if m["name"] == volume["name"])
    (item,) = volume["secret"]["items"]
    assert (volume["secret"]["secretName"], item["key"]) == ("seal", "tls.key")
    Path("pod/key").mkdir(parents=True)
    key_pair(f"pod/key/{item['path']}", "public.pem")
    container["args"] = [arg.replace(mount, "key") for arg in container["args"]]
    for name, text in plane.call("GET", "/api/v1/namespaces/audit/configmaps/taint-auditor")[
        "data"
    ].items():
        write(f"pod/{name}", text)
    token = plane.kubectl("create", "token", "taint-auditor", "-n", "audit").strip()

    with s3_server(tmp_path) as (files, secret):

        def job(hour, token=token):
            path = f"{Path(sys.executable).parent}:{BIN}"
            env = {
                "PATH": path,
                "PYTHONPATH": str(ROOT),
                "KUBECONFIG": str(plane.kubeconfig(credentials={"token": token})),
                "SOURCE_DATE_EPOCH": str(1800000000 + 3600 * hour),
            }
            return subprocess.run(
                container["command"] + container["args"],
                cwd="pod",
                env=env | secret,
                capture_output=True,
                text=True,
            )

        for hour in range(3):
            done = job(hour)
            assert done.returncode == 0, done.stderr
        report = json.loads(files.cat_file("audit/prod/report.json"))
        assert [note["code"] for note in report["coverage"]["notes"]] == ["clock-overridden"]
        assert [report["findings"][0][key] for key in ("name", "pool", "change", "firstSeen")] == [
            "intruder",
            "vault",
            "unchanged",
            "2027-01-15T08:00:00Z",
        ]
        assert len(files.glob("audit/prod/history/*/report.*")) == 2 * 3
        assert published(cluster)["shop", "taint-auditor-1"]["summary"]["fail"] == 1
        laptop = secret | {"SOURCE_DATE_EPOCH": str(1800000000 + 3600 * 3)}
        checked = "report", "s3://audit", "--public-key", "public.pem"
        page = cli(*checked, "--format", "html", env=laptop, code=1).stdout
        provenance = report["clusters"][0]["provenance"]
        assert [
            provenance[key] for key in ("clusterUid", "server", "serverVersion", "scannedBy")
        ] == [
            plane.call("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"],
            plane.url,
            plane.call("GET", "/version")["gitVersion"],
            "system:serviceaccount:audit:taint-auditor",
        ]
        assert "shop/intruder" in page

        assert job(3, token="expired").returncode == 3
        assert json.loads(files.cat_file("audit/prod/last-complete/report.json")) == report
        cli("report", "s3://audit/prod/last-complete", *checked[2:], env=laptop, code=1)
        files.pipe_file("audit/prod/last-complete/report.html", b"All is well")
        cli("report", "s3://audit/prod/last-complete", *checked[2:], env=laptop, code=3)
        assert files.cat_file("audit/theirs.txt") == b"not ours"

        asked = "history", "s3://audit", "--format=json", *checked[2:]
        period = json.loads(cli(*asked, "--to=2027-01-15T09:00Z", env=laptop, code=1).stdout)
        assert [(pool["name"], pool["verdict"]) for pool in period["pools"]] == [
            ("vault", "breached")
        ]
        files.rm(files.glob("audit/prod/records/00000002-*.gz"))
        removed = cli(*asked, "--to=2027-01-15T09:00Z", env=laptop, code=3).stderr
        assert "record 2 of s3://audit/prod was removed" in removed


def test_a_default_install_notifies_once_and_gives_its_html(cluster):
    plane = cluster.plane
    cluster.create(guarded(), node("g1"), pod("web", "g1"))
    restricted_namespace(cluster, "plain")
    values = [
        "--set=notify.secretName=chat,podLabels.cost=7,priorityClassName=system-cluster-critical",
        f"--set-file=customRules.owner={ROOT}/examples/policy/pci_owner.rego",
    ]
    install = ["helm", "install", "audit", ROOT / "deploy/chart", "-n", "plain", *values]
    notes = subprocess.check_output([*install, f"--kubeconfig={cluster.kubeconfig}"], text=True)
    cron = plane.call("GET", "/apis/batch/v1/namespaces/plain/cronjobs/audit")["spec"]
    spec = cron["jobTemplate"]["spec"]["template"]["spec"]
    ((container,), here) = spec["containers"], Path.cwd()
    # As the kubelet would mount the volumes, but below this folder.
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    for mount in container["volumeMounts"]:
        if source := volumes[mount["name"]].get("configMap"):
            files = plane.call("GET", f"/api/v1/namespaces/plain/configmaps/{source['name']}")
            Path(f".{mount['mountPath']}").mkdir(parents=True, exist_ok=True)
            for name, text in files.get("data", {}).items():
                write(f".{mount['mountPath']}/{name}", text)
    (variable,) = container["env"]
    assert variable["valueFrom"]["secretKeyRef"] == {"name": "chat", "key": "url"}
    token = plane.kubectl("create", "token", "audit", "-n", "plain").strip()
    env = {"KUBECONFIG": str(plane.kubeconfig(credentials={"token": token}))}

    with webhook() as hook:
        for intruder, posts in ((None, 0), (pod("intruder", "r1"), 1), (None, 1)):
            cluster.create(*filter(None, [intruder]))
            subprocess.run(
                container["command"] + [a.replace("=/", f"={here}/") for a in container["args"]],
                cwd=f".{container['workingDir']}",
                env=shell_env(cluster) | env | {variable["name"]: hook.url},
                check=True,
            )
            assert len(hook.posts) == posts
    assert "Pod shop/intruder" in hook.posts[0]["text"]
    assert "custom/pci" in Path("reports/cluster/report.json").read_text()

    # No kubelet runs the reader, so its command runs here.
    up, _, copy, down = notes.strip().splitlines()[-4:]
    paste(cluster, up)
    (reader,) = wait_for(lambda: cluster.pods("plain"), "the reader")
    claims = [volume.get("persistentVolumeClaim") for volume in reader["spec"]["volumes"]]
    assert claims == [volumes["reports"]["persistentVolumeClaim"]]
    (mount,) = reader["spec"]["containers"][0]["volumeMounts"]
    paste(cluster, copy.partition(" -- ")[2].replace(f" {mount['mountPath']}/", " reports/"))
    assert "shop/intruder" in Path("report.html").read_text()

    # While the reader holds the volume, the scheduler would rather use any other node.
    bind_claim(cluster, "plain")
    cluster.create(*(node(f"idle{number}") for number in range(5)))
    for number in range(3):
        plane.kubectl("create", "job", f"scan{number}", "--from=cronjob/audit", "-n", "plain")
    assert {own["spec"]["nodeName"] for own in cluster.placed(None, 4, "plain")} == {"g1"}
    plane.kubectl("delete", "jobs", "--all", "-n", "plain")
    paste(cluster, down)
    cluster.clear(["plain"], ["Pod"])


def test_the_watchs_own_command_posts_a_visit_and_proves_a_quiet_period(cluster):
    plane, here = cluster.plane, Path.cwd()
    cluster.create(guarded(), node("g1"))
    restricted_namespace(cluster, "watch")
    access = [{"user": "tenant", "reason": "Runs these tests"}]
    config = {"pools": [POOL | {"access": access}]}
    values = [
        f"--set-file=config={write('values.yaml', config)}",
        "--set=mode=watch,notify.secretName=chat",
    ]
    install = ["helm", "install", "audit", ROOT / "deploy/chart", "-n", "watch", *values]
    notes = subprocess.check_output([*install, f"--kubeconfig={cluster.kubeconfig}"], text=True)
    assert notes.strip().endswith("port-forward deployment/audit 8080")
    bind_claim(cluster, "watch")
    (made,) = cluster.placed(None, namespace="watch")
    (container,) = made["spec"]["containers"]
    for name, text in plane.call("GET", "/api/v1/namespaces/watch/configmaps/audit")[
        "data"
    ].items():
        write(f".{container['workingDir']}/{name}", text)
    cluster.admit("--enforce", config=config)
    token, port = plane.kubectl("create", "token", "audit", "-n", "watch").strip(), free_port()
    ports = {
        "--listen=:9090": f"--listen=127.0.0.1:{port}",
        "--page-port=8080": f"--page-port={free_port()}",
    }
    assert set(ports) <= set(container["args"])
    arguments = [ports.get(a, a.replace("=/", f"={here}/")) for a in container["args"]]

    with webhook() as hook, watches() as start:
        env = {"KUBECONFIG": str(plane.kubeconfig(credentials={"token": token}))}
        options = {
            "command": container["command"] + arguments,
            "port": port,
            "cwd": f".{container['workingDir']}",
        }
        options["env"] = shell_env(cluster) | env | {"TAINT_AUDITOR_NOTIFY": hook.url}
        watch = start(None, **options).ready()
        for probe in ("livenessProbe", "readinessProbe"):
            assert watch.get(container[probe]["httpGet"]["path"]).ok
        watch.stop()
        period = period_of("reports/cluster", "--require=isolated", code=0)
        assert ([pool["basis"] for pool in period["pools"]], hook.posts) == (["watch"], [])

        watch = start(None, **options).ready()
        cluster.unadmit()
        cluster.create(visitor := pod("visitor", "r1"))
        time.sleep(1)
        plane.call("DELETE", path_of(visitor), {"gracePeriodSeconds": 0})
        watch.until(lambda: "Pod shop/visitor" in json.dumps(hook.posts), "the post")
        watch.stop()
    assert visitors(period_of("reports/cluster", "--output-dir=period", code=1)) == {"visitor"}
    assert "shop/visitor" in Path("period/history.html").read_text()


def test_publishing_splits_and_removes_only_its_own(cluster, crds):
    api = Api(Credentials(cluster.kubeconfig, None), 30)
    theirs = {
        "apiVersion": "openreports.io/v1alpha1",
        "kind": "Report",
        "metadata": {"name": "taint-auditor-9"},
    }
    cluster.plane.call("POST", f"{REPORTS}/namespaces/shop/reports", theirs)

    def sizes():
        return {
            key[1]: len(each.get("results", ()))
            for key, each in published(cluster).items()
            if key[0] == "shop"
        }

    openreports.publish(scan(*(pod(f"p{n}", None, [BLANKET]) for n in range(1001))), api)
    assert sizes() == {"taint-auditor-1": 1000, "taint-auditor-2": 1, "taint-auditor-9": 0}
    openreports.publish(scan(pod("p", "unknown")), api)
    assert len(sizes()) == 3
    assert published(cluster)[None, "taint-auditor-incomplete"]["summary"]["error"] == 1
    openreports.publish(scan(guarded()), api)
    assert set(published(cluster)) == {("shop", "taint-auditor-9"), (None, "taint-auditor-1")}


def test_findings_of_a_family_and_its_members_are_published(cluster, crds):
    pods = pod("wide", None, [EVERY_TENANT]), pod("two", None, map(taint_of, ["A_b", ""]))
    report = scan(*nodes(), *pods, config={"pools": [FAMILY]})
    openreports.publish(report, Api(Credentials(cluster.kubeconfig, None), 30))
    results = published(cluster)["shop", "taint-auditor-1"]["results"]
    assert [(r["resources"][0]["name"], r["properties"]["pool"]) for r in results] == [
        ("two", "tenant-"),
        ("two", "tenant-A_b"),
        ("wide", "tenant-{value}"),
    ]


def test_a_terminating_or_refusing_namespace_stops_no_other(cluster, crds):
    plane = cluster.plane
    for name in ("a-ending", "b-full"):
        plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    held = pod("held", None, [BLANKET], namespace="a-ending")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    cluster.create(held, pod("later", None, [BLANKET]))
    cluster.scan("--publish", code=1)
    plane.call("DELETE", "/api/v1/namespaces/a-ending")
    plane.request("DELETE", f"{REPORTS}/namespaces/a-ending/reports/taint-auditor-1")

    def places():
        return {
            result["resources"][0]["name"]: namespace
            for (namespace, _), each in published(cluster).items()
            for result in each.get("results", ())
            if result["policy"] == "blanket-toleration" and "resources" in result
        }

    cluster.create(pod("latest", None, [BLANKET]))
    assert cluster.scan("--publish", code=1).complete
    assert places() == {"held": None, "later": "shop", "latest": "shop"}

    theirs = {"apiVersion": "openreports.io/v1alpha1", "kind": "Report"}
    theirs["metadata"] = {"name": "taint-auditor-1"}
    plane.call("POST", f"{REPORTS}/namespaces/b-full/reports", theirs)
    pods = (pod(name, None, [BLANKET], namespace=name) for name in ("a-gone", "b-full", "shop"))
    with pytest.raises(IncompleteError, match=r"^cannot publish in namespace b-full \(HTTP 409"):
        openreports.publish(scan(*pods), Api(Credentials(cluster.kubeconfig, None), 30))
    assert places() == {"a-gone": None, "b-full": None, "shop": "shop"}
    assert published(cluster)[None, "taint-auditor-incomplete"]["summary"]["error"] == 1
    cluster.patch(held, {"metadata": {"finalizers": None}}, "admin")


def test_a_failed_metrics_file_is_published_as_incomplete(cluster, crds):
    cluster.create(guarded())
    cluster.scan("--publish", "--fail-on=never", code=0)
    assert (None, "taint-auditor-incomplete") not in published(cluster)
    cluster.scan("--publish", f"--metrics-file={write('a-file', 'x')}/m.prom", code=3)
    (result,) = published(cluster)[None, "taint-auditor-incomplete"]["results"]
    assert result["policy"] == "delivery-failed"
