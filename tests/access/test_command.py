"""taint-auditor access, and the holders in the other formats."""

import csv
import io
import json

from auditor.policy.rules.routes import ROUTES, route_page
from auditor.report.formats import render
from tests.support.rbac import PCI, binding, cluster_with, config_with, granted, reviewed, role
from tests.support.run import cli, dump, write

POOLS = [
    PCI | {"access": []},
    PCI | {"name": "gpu", "taints": ["gpu:NoSchedule"], "namespaces": ["ml-*"], "access": []},
]
OBJECTS = [*granted("root", "* *.*"), *granted("carl", "get pods/exec", namespace="pci")]


def access(*flags, objects=OBJECTS, code=0):
    config = write("config.json", {"pools": POOLS})
    return cli("access", dump(*cluster_with(*objects)), "--config", config, *flags, code=code)


def test_an_administrator_is_one_line():
    table = access().stdout
    assert [line.split()[:4] for line in table.splitlines()[1:3]] == [
        ["User", "root", "all", "2"],
        ["User", "carl", "pci", "exec"],
    ]
    assert ("system:masters" in table, "system:masters" in access("--system").stdout) == (
        False,
        True,
    )
    assert "anyone who may create a pod can get in" in " ".join(table.split())
    assert "who is in a group" in table
    assert "may get pods/exec in pci" in access("--via").stdout
    rows = list(csv.DictReader(io.StringIO(access("--format", "csv").stdout)))
    assert [(row["name"], row["pools"]) for row in rows[:2]] == [
        ("root", "pci gpu"),
        ("carl", "pci"),
    ]
    report = reviewed(*OBJECTS, config={"pools": POOLS})
    assert render("table", report).count("User  root") == 1
    assert render("html", report).partition('id="access"')[2].count("</span> root</th>") == 1


def test_json_has_each_pools_holders():
    (pool,) = json.loads(access("--format", "json", "--pool", "pci").stdout)["pools"]
    assert pool["access"][0] == {
        "kind": "User",
        "namespace": "",
        "name": "carl",
        "standing": "unapproved",
        "routes": [
            {
                "route": "exec",
                "via": ["RoleBinding pci/carl: may get pods/exec in pci"],
                "through": "RoleBinding pci/carl",
            }
        ],
        "unapproved": ["exec"],
    }
    assert "Did you mean 'pci'?" in access("--pool", "pic", code=2).stderr


def test_a_list_that_may_be_short_exits_3_and_says_so_in_each_format():
    broken = [*OBJECTS, role("odd") | {"rules": 7}]
    for name in ("table", "json", "csv"):
        assert "ClusterRole odd" in access("--format", name, objects=broken, code=3).stdout
    access("--allow-partial", objects=broken, code=0)
    plain = dump(*(each for each in cluster_with() if "Role" not in each["kind"]))
    done = cli("access", plain, "--allow-partial", code=3)
    assert (done.stdout, "kubectl get clusterroles" in done.stderr) == ("", True)


def test_names_stay_text():
    name = '=cmd|<img src=x>\x1b[2J$(id)\u202e\n"'
    objects = role("r", "get nodes/proxy"), binding("-$(id) b", "r", name, f"@{name}")
    for flags in (["--via"], [], ["--format", "csv"]):
        assert not {"\x1b", "\u202e"} & set(access(*flags, objects=objects).stdout)
    assert "\"'=cmd" in access("--format", "csv", objects=objects).stdout
    report = reviewed(*objects, config=config_with())
    for format_name in ("html", "markdown", "junit"):
        assert "<img" not in render(format_name, report).replace("\\<", "")


def test_each_route_has_a_page():
    for route in ROUTES:
        page = route_page(route)
        assert all(f"\n## {part}\n" in page for part in ("It needs", "Why it matters", "Close it"))
    assert cli("rules", "become", code=0).stdout == route_page("become")
