import pytest
import yaml

from tests.support.images import exemption
from tests.support.objects import POOL
from tests.support.run import cli, write


@pytest.fixture(autouse=True)
def built_in_pool():
    write("taint-auditor.yaml", {"version": 1})


def rendered(*flags):
    done = cli("admission", *flags, code=0)
    return list(yaml.safe_load_all(done.stdout)), done.stderr


def test_warning_can_never_deny_and_enforcing_says_what_it_risks():
    objects, said = rendered()
    assert {
        o["spec"].get("failurePolicy") or o["spec"]["validationActions"][0] for o in objects
    } == {"Ignore", "Warn"}
    assert said == ""
    assert "outage" in rendered("--enforce")[1]


@pytest.mark.parametrize(
    ("version", "api"), [("1.33", "v1alpha1"), ("1.35", "v1beta1"), ("v1.36.2", "v1")]
)
def test_the_version_picks_the_mutating_api(version, api):
    objects, _ = rendered("--mutate", "--kube-version", version)
    assert {o["apiVersion"] for o in objects if "Mutating" in o["kind"]} == {
        f"admissionregistration.k8s.io/{api}"
    }


def test_versions_that_are_too_old():
    assert "1.30 or newer" in cli("admission", "--kube-version", "1.29", code=2).stderr
    assert "1.32 or newer" in cli("admission", "--mutate", "--kube-version", "1.30", code=2).stderr
    write("taint-auditor.yaml", {"admission": {"pinning": "marked"}})
    assert "marked needs" in cli("admission", "--kube-version", "1.31", code=2).stderr


def test_cluster_pinning_joins_nodes_only_for_daemon_pods_and_a_disabled_rule_has_no_policy():
    def policies(**config):
        write("taint-auditor.yaml", {"admission": {"pinning": "cluster"}, **config})
        found = (o for o in rendered()[0] if o["kind"] == "ValidatingAdmissionPolicy")
        return {o["metadata"]["name"].rpartition(".")[2]: "paramKind" in o["spec"] for o in found}

    usual, off = policies(), policies(rules={"blanket-toleration": {"enabled": False}})
    assert not any(usual.values())
    assert usual.keys() - off.keys() == {"blanket-toleration"}
    assert [name for name, joins in off.items() if joins] == ["daemon-pod"]


def test_pools_that_share_their_taints_are_pointed_out():
    write("taint-auditor.yaml", {"pools": [POOL, POOL | {"name": "other", "namespaces": ["a"]}]})
    assert "a taint of its own" in rendered()[1]


def many_pools(number):
    return [
        POOL
        | {
            "name": f"p{n}",
            "nodeSelector": {"matchLabels": {"pool": f"p{n}"}},
            "taints": [f"pool=p{n}:NoSchedule"],
            "podSelector": {"matchLabels": {"team": f"p{n}"}},
        }
        for n in range(number)
    ]


@pytest.mark.parametrize("pinning", ["pool", "marked", "cluster"])
def test_more_pools_make_no_more_policies(pinning):
    def names(number):
        write(
            "taint-auditor.yaml", {"pools": many_pools(number), "admission": {"pinning": pinning}}
        )
        objects = rendered("--enforce", "--mutate")[0]
        return [o["metadata"]["name"] for o in objects if o["kind"].endswith("Policy")]

    assert names(1) == names(200)


def test_too_much_prints_nothing_and_names_the_limit():
    write("taint-auditor.yaml", {"pools": many_pools(1000)})
    done = cli("admission", code=2)
    assert (done.stdout, "256 KiB" in done.stderr) == ("", True)
    entry = {"rules": ["unauthorized-pod"], "namespace": "a", "reason": "x"}
    write("taint-auditor.yaml", {"exemptions": [entry | {"name": f"{n:060}"} for n in range(1500)]})
    assert "limit is 100,000" in cli("admission", code=2).stderr


def test_a_backdated_rendering_names_the_exemptions_that_it_revives():
    entry = {
        "rules": ["unauthorized-pod"],
        "namespace": "old",
        "reason": "x",
        "expires": "2021-01-01",
    }
    write("taint-auditor.yaml", {"exemptions": [entry]})
    assert "expired: old" in cli("admission", env={"SOURCE_DATE_EPOCH": "1500000000"}).stderr


def test_images_add_four_policies_which_keep_to_their_namespaces():
    def policies(*exemptions, pools=1):
        write("taint-auditor.yaml", {"pools": many_pools(pools), "exemptions": exemptions})
        found = (o for o in rendered()[0] if o["kind"] == "ValidatingAdmissionPolicy")
        return {o["metadata"]["name"]: o["spec"] for o in found}

    def namespaces(spec):
        return spec["matchConstraints"]["namespaceSelector"]["matchExpressions"][0]["values"]

    plain, one = policies(exemption(images=None)), policies(exemption())
    assert "image" not in str(plain)
    added = one.keys() - plain.keys()
    assert [namespaces(one[name]) for name in added] == [["monitoring"]] * 4
    assert "namespaceSelector" not in str([one[name] for name in plain])
    many = policies(
        *(exemption(namespace=f"n{n}*", images=[f"a:{n}"]) for n in range(50)), pools=50
    )
    assert many.keys() == one.keys()
    assert "namespaceSelector" not in str(many)
