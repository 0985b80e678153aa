import re
from datetime import date

import pytest
import yaml

from auditor.policy.config.load import parse_config
from auditor.policy.config.model import Config
from auditor.util.errors import InputError
from tests.support.objects import POOL

EXEMPTION = {"rules": ["unauthorized-pod"], "namespace": "a", "reason": "why"}


def pool(**changes):
    return {"pools": [{key: value for key, value in (POOL | changes).items() if value != ...}]}


def exemption(**changes):
    return {
        "exemptions": [{key: value for key, value in (EXEMPTION | changes).items() if value != ...}]
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"pool": []}, "line 1: pool: unknown key 'pool'. Did you mean 'pools'?"),
        ({"version": 2}, "version: 2 is not allowed"),
        (
            pool(podSelecter={}),
            "pools[0].podSelecter: unknown key 'podSelecter'. Did you mean 'podSelector'?",
        ),
        (pool(nodeSelector={"a": "b"}), "Choose from: matchLabels, matchExpressions"),
        (pool(nodeSelector={}), "would select every node"),
        (
            pool(nodeSelector={"matchLabels": {"a": True}}),
            "matchLabels.a: YAML reads this as true, not as text: quote it",
        ),
        (pool(nodeSelector={"matchLabels": {"a": "b') || true"}}), "is not a valid value"),
        (
            pool(nodeSelector={"matchExpressions": [{"key": "a", "operator": "In"}]}),
            "In needs values",
        ),
        (
            pool(nodeSelector={"matchExpressions": [{"key": "a", "operator": "Exits"}]}),
            "Did you mean 'Exists'?",
        ),
        (pool(podSelector=...), "say who is authorized"),
        (pool(podSelector={}), "say who is authorized"),
        (pool(namespaces=[]), "pools[0].namespaces: must not be empty"),
        (pool(namespaces=None), "pools[0].namespaces: expected a list, got nothing"),
        (pool(namespaces="shop"), "expected a list, as in ['shop']"),
        (pool(namespaces=["a, b"]), "is not a namespace"),
        (pool(serviceAccounts=["ledger"]), "NAMESPACE/NAME"),
        (pool(name="My Pool"), "lower-case"),
        (pool(taints=...), "the key 'taints' is required"),
        (pool(taints=["a=b"]), "needs an effect"),
        (pool(taints=["a=b:noschedule"]), "Did you mean 'NoSchedule'?"),
        (pool(taints=["a=b:PreferNoSchedule"]), "keeps nobody out"),
        (pool(taints=["node.kubernetes.io/unschedulable:NoSchedule"]), "is a temporary taint"),
        (pool(taints=["a=b:NoSchedule", "a=c:NoSchedule"]), "taints[1]: a node cannot have two"),
        ({"pools": [POOL, POOL]}, "already a pool"),
        (exemption(reason=...), "the key 'reason' is required"),
        (exemption(namespace=...), "'namespace' is required"),
        (exemption(kind="Node"), "needs a name, and no namespace"),
        (exemption(kind="daemonset"), "Did you mean 'DaemonSet'?"),
        (exemption(rules=["unauthorised-pod"]), "Did you mean 'unauthorized-pod'?"),
        (exemption(pools=["other"]), "unknown pool"),
        (exemption(expires="30/06/2027"), "a date such as 2027-06-30"),
        ({"rules": {"pool-emtpy": {}}}, "Did you mean 'pool-empty'?"),
        ({"rules": {"pool-empty": {"severity": "info"}}}, "rules.pool-empty.severity"),
        (
            {"rules": {"pool-empty": {"enabled": "no way"}}},
            "rules.pool-empty.enabled: expected true or false",
        ),
        ("", "found 0"),
        ({"version": "1"}, "write 1 without quotes"),
        ("```yaml\nversion: 1\n```", "remove the Markdown fence"),
        ("version:\u00a01\npools: []", "non-breaking space"),
        ('// note\n{\n"version": 1}', "// comments"),
        ("rules:\n\tpool-empty: {}", "not tabs"),
        ("- a", "expected a mapping"),
        ("pools: []\npools: []", "line 2: the key 'pools' appears twice"),
        ("pools:\n\t- a", "line 2: invalid YAML"),
        (
            "version: 1\n\n# note\nexemptions:\n- rules: [pool-empty]\n  resaon: x",
            "line 6: exemptions[0].resaon",
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(config, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_config((config if isinstance(config, str) else yaml.safe_dump(config)).encode())


def test_absent_pools_mean_the_default_and_an_empty_list_none():
    assert parse_config(b"version: 1\nexemptions:\nrules:\n") == Config()
    assert (
        parse_config(yaml.safe_dump(pool(taints=["allow-labeled-pods=only:NoSchedule"])).encode())
        == Config()
    )
    assert parse_config(b"pools: []").pools == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_how_it_was_saved_does_not_matter(encoding):
    text = (
        "---\r\nexemptions:\r\n- {rules: [pool-empty], kind: Pool, name: a, reason: Größe, "
        "expires: 2027-06-30}\r\n---\r\n"
    )
    (loaded,) = parse_config(text.encode(encoding)).exemptions
    assert (loaded.reason, loaded.expires) == ("Größe", date(2027, 6, 30))
