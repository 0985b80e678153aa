import re

import pytest

from auditor.policy.config.load import parse_config
from auditor.util.errors import InputError
from tests.support.families import FAMILY
from tests.support.objects import POOL
from tests.support.run import config_of


def family(*others, **changes):
    return {"pools": [{k: v for k, v in (FAMILY | changes).items() if v != ...}, *others]}


def exempting(*pools, **more):
    entry = {"rules": ["unauthorized-pod"], "namespace": "a", "reason": "x", "pools": list(pools)}
    return family(POOL) | {"exemptions": [entry | more]}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (family(name="tenant"), "name: it lacks {value}"),
        (family(forEach=...), "name: {value} needs forEach"),
        (family(forEach="tenant=a"), "forEach: give a label's key alone"),
        (family(name="tenant-{tenant}"), "the only placeholder is {value}"),
        (family(name="{value}-{value}"), "only once"),
        (family(taints=["tenant:NoSchedule"]), "as in tenant={value}:NoSchedule"),
        (family(taints=["{value}=yes:NoSchedule"]), "every key would name a tenant"),
        (family(namespaces=["team-{value}-*"]), "namespaces[0]: a glob beside {value}"),
        (family(namespaces=["?{value}"]), "a glob beside {value}"),
        (family(serviceAccounts=["ci/{value}*"]), "serviceAccounts[0]: a glob beside {value}"),
        (family(namespaces=["t-{value}", "t-{value}-dev"]), "can be another tenant's t-{value}"),
        (family(namespaces=["t-{value}", "{value}-dev"]), "namespaces[1]: {value}-dev can be"),
        (family(serviceAccounts=["t-{value}/*", "*/{value}"]), "two tenants could count as one"),
        (family(nodeSelector={"matchLabels": {"a": "{value}"}}), "{value} works in name, taints"),
        (family(podSelector={"matchLabels": {"{value}": "a"}}), "{value} works in name, taints"),
        (family(namespaces=["{value}"], confine=True), "kube-system would be"),
        (family(namespaces=["{value}-system"], confine=True), "kube-system would be"),
        (family(namespaces=["*"], serviceAccounts=["*/{value}"], confine=True), "kube-system"),
        (family() | {"taints": {"open": ["tenant=shared-*"]}}, "list each value"),
        (family() | {"taints": {"transient": ["tenant=a"]}}, "guard tenants of tenant-{value}"),
        (family(POOL | {"name": "tenant-x"}), "could have the name of pool tenant-x"),
        (family(FAMILY | {"name": "tenant-x{value}"}), "could have the name of pool"),
        (exempting("tenants-*"), "unknown pool 'tenants-*'"),
        (exempting("tenant-*", namespace="team-{value}"), "use a glob"),
        (family() | {"taints": {"open": ["tenant"]}}, "guards pool tenant-{value}"),
        ({"taints": {"transient": ["allow-*"]}}, "transient[0]: it matches a taint that guards"),
        ({"taints": {"open": ["spot:NoShedule"]}}, "Did you mean 'NoSchedule'?"),
        ({"taints": {"open": "spot"}}, "expected a list, as in ['spot']"),
        (family(admission="enforce"), "admission: 'enforce' is not allowed"),
        ({"admission": {"breakGlass": {"groups": ["system:authenticated"]}}}, "enforcement off"),
        ({"admission": {"breakGlass": {"users": ["sre-*"]}}}, "globs do not work"),
    ],
)
def test_a_mistake_is_named_with_its_line(config, message):
    with pytest.raises(InputError, match=f"^line 1: .*{re.escape(message)}"):
        config_of(config)


@pytest.mark.parametrize(
    "config",
    [
        family(namespaces=["{value}-dev", "{value}-prod", "shared-*"]),
        family(serviceAccounts=["team-{value}/*", "team-{value}/ci-*", "ci/{value}"]),
        family(taints=["tenants.example/{value}:NoSchedule", "tenants=yes:NoExecute"]),
        family(namespaces=["ml"]),
        exempting("tenant-*", "tenant-Later.1", "tenant-{value}", "*", "restrict?d"),
    ],
)
def test_what_keeps_tenants_apart_is_accepted(config):
    assert config_of(config).pools[0].member("A.1").name == "tenant-A.1"


def test_a_value_with_a_pool_of_its_own_or_an_open_taint_is_no_tenant():
    own = POOL | {"name": "tenant-x", "taints": ["tenant=x:NoSchedule"]}
    loaded = config_of(family(own) | {"taints": {"open": ["tenant=spot"]}}).pools[0]
    assert [loaded.takes(each) for each in ("x", "spot", "y", "*")] == [False, False, True, False]


def test_yaml_as_people_type_it():
    text = "pools:\n- name: {}\n  forEach: t\n  taints: ['t={{value}}:NoSchedule']\n"
    text += "  namespaces: [a]\n  admission: off\n"
    assert parse_config(text.format("t-{value}").encode()).pools[0].admission == "off"
    with pytest.raises(InputError, match=r"line 2: .* quote it"):
        parse_config(text.format("{value}").encode())
    with pytest.raises(InputError, match=r"line 5: .*quote"):
        parse_config(text.format("t-{value}").replace("[a]", "[a-{value}]").encode())
