"""An exemption with `images` holds only while every container matches."""

from dataclasses import replace

import pytest
import yaml

from auditor.advise.audit import Options, audit
from auditor.inventory.sources.files import read_files
from auditor.report.formats import html
from tests.support import controllers
from tests.support.fixes import patched
from tests.support.images import (
    GLOB,
    GLOB_CASES,
    LISTED,
    NEXT,
    UNLISTED,
    agent,
    agent_pod,
    config_with,
    exemption,
    running,
)
from tests.support.injectors import GPU_POOL
from tests.support.objects import BLANKET, GUARD, POOL, guarded, listed, node, stored
from tests.support.run import NOW, config_of, dump, only, scan, scan_paths, write

NODES = [guarded("r1"), guarded("r2"), node("g1")]
CHANGES = {
    "swapped": {"image": UNLISTED},
    "init": {"initContainers": running(UNLISTED, name="init")},
    "ephemeral": {"ephemeralContainers": running(UNLISTED, name="debug")},
}


def judged(*objects, config=None):
    report = scan(*NODES, *objects, config=config or config_with())
    assert report.complete, report.coverage.notes
    return report


def of_agent(report, status="open"):
    found = (f for f in report.findings if f.namespace == "monitoring" and f.status == status)
    return {f.rule: f for f in found}


def test_listed_images_leave_the_pool_clean_and_show_in_the_register():
    report = judged(stored(agent()), agent_pod("a", "r1"), agent_pod("b", "r2", NEXT))
    assert (of_agent(report), report.pools[0].verdict) == ({}, "clean")
    assert (report.exemptions[0].images, report.exemptions[0].findings) == ([GLOB], 2)
    assert f"only with {GLOB}" in html.render(report)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("odd", ["a", "c"])
def test_one_changed_pod_is_open_and_its_siblings_stay_exempt(change, odd):
    report = judged(stored(agent()), agent_pod("b", "r1"), agent_pod(odd, "r2", **change))
    opened, exempt = of_agent(report), of_agent(report, "exempt")
    assert opened.keys() == exempt.keys() == {"blanket-toleration", "unauthorized-pod"}
    for rule, finding in opened.items():
        assert [[o.name for o in f.objects] for f in (finding, exempt[rule])] == [[odd], ["b"]]
        assert finding.message.endswith(f"names this workload, but not its image {UNLISTED}.")
        assert all(part in finding.fix for part in (UNLISTED, "exemptions[0].images"))
        assert all(line.startswith("# ") for line in finding.fix.splitlines())
        assert "toleration" not in finding.fix
        assert not finding.blocked_by_enforcement or "initContainers" in change
    assert report.pools[0].verdict == "breached"
    assert {w.standing: w.pods for w in report.pools[0].inside} == {"unauthorized": 1, "exempt": 1}


def test_who_is_blocked_depends_on_the_next_pod():
    def blocked(*objects):
        return of_agent(judged(*objects))["blanket-toleration"].blocked_by_enforcement

    assert blocked(stored(agent(image=UNLISTED)), agent_pod("a", "r1"))
    assert blocked(agent_pod("a", "r1", UNLISTED))
    assert not blocked(agent_pod("a", "r1", **CHANGES["ephemeral"]))
    assert blocked(stored(agent()), agent_pod("a", "r1", containers=running(LISTED, "mesh:1")))


def test_an_ephemeral_container_is_read_from_yaml_and_from_one_of_two_copies():
    plain = stored(agent_pod("a", "r1"))
    debugged = stored(agent_pod("a", "r1", **CHANGES["ephemeral"]))
    path = write("dump.yaml", yaml.safe_dump(listed([*NODES, plain, debugged])))
    assert "unauthorized-pod" in of_agent(scan_paths(path, config=config_with()))


def test_globs_mean_the_same_in_the_scan_and_in_the_mirror():
    cases = {f"p{number}": case for number, case in enumerate(GLOB_CASES)}
    config = config_with(*(exemption(name, images=[case[0]]) for name, case in cases.items()))
    pods = [agent_pod(name, "r1", case[1], owner=None) for name, case in cases.items()]
    report = judged(*pods, config=config)
    held = {f.name: f.status == "exempt" for f in report.findings if f.rule == "unauthorized-pod"}
    assert [case for name, case in cases.items() if held[name] != case[2]] == []
    assert report.cross_check.compared > len(cases)
    assert not any("\n" in f.message for f in report.findings)


@pytest.mark.parametrize(
    "spec",
    [
        {"containers": None},
        {"containers": []},
        {"containers": None, "initContainers": running(LISTED)},
        {"containers": [{"name": "app"}]},
        {"containers": [None]},
        {"containers": "app"},
        {"containers": running(7)},
        {"initContainers": {"image": LISTED}},
        {"ephemeralContainers": 7},
    ],
)
def test_an_image_that_is_not_shown_matches_nothing_and_breaks_nothing(spec):
    made = agent_pod("a", "r1", **spec)
    finding = of_agent(judged(made, config=config_with(exemption(images=["*"]))))[
        "unauthorized-pod"
    ]
    assert "does not show all of its images" in finding.message
    assert of_agent(judged(made, config=config_with(exemption(images=None)))) == {}


@pytest.mark.parametrize("tag", ["${TAG}", "{{ .Values.tag }}", "$(TAG)"])
def test_a_templated_image_matches_nothing(tag):
    assert "blanket-toleration" in of_agent(judged(agent(image=GLOB.replace("*", tag))))


def test_another_kinds_template_is_judged_by_its_images_and_a_bare_list_has_none():
    def status(spec):
        metadata = {"name": "agent", "namespace": "monitoring"}
        made = {"apiVersion": "a.example/v1", "kind": "Agent", "metadata": metadata, "spec": spec}
        return only(judged(made), "blanket-toleration").status

    assert status({"template": controllers.template_of(agent())}) == "exempt"
    assert status({"template": controllers.template_of(agent(image=UNLISTED))}) == "open"
    assert status({"tolerations": [BLANKET], "image": LISTED}) == "open"


def test_one_exemption_must_list_all_images_and_one_without_images_still_holds():
    both = agent_pod("a", "r1", containers=running(LISTED, UNLISTED))
    assert of_agent(judged(both, config=config_with(exemption(), exemption(images=[UNLISTED]))))
    assert not of_agent(judged(both, config=config_with(exemption(images=[GLOB, UNLISTED]))))
    assert not of_agent(judged(both, config=config_with(exemption(), exemption(images=None))))


def test_a_finding_that_the_exemption_never_covered_keeps_its_own_fix():
    config = config_with(exemption(rules=["blanket-toleration"]))
    made = stored(agent(image=UNLISTED, tolerations=[BLANKET, GUARD]))
    finding = of_agent(judged(made, config=config))["unauthorized-toleration"]
    assert "image" not in finding.message
    assert patched(made, finding.fix)["tolerations"] == [BLANKET]


@pytest.mark.parametrize("limited", ["blanket-toleration", "unauthorized-pod"])
def test_no_exemption_is_stale_because_an_image_lapsed(limited):
    exemptions = [
        exemption(rules=[rule], images=[GLOB] * (rule == limited))
        for rule in ("blanket-toleration", "unauthorized-pod")
    ]
    inventory = read_files([dump(*NODES, stored(agent("CronJob", image=UNLISTED)))])
    inventory = replace(inventory, live=True)
    config = config_with(
        *exemptions, exemption("removed"), injection={"namespaceTolerations": False}
    )
    report = audit(inventory, config_of(config), NOW, Options())
    assert only(report, "stale-exemption").evidence[0].path == "exemptions[2]"
    (finding,) = of_agent(report).values()
    assert (UNLISTED in finding.message, "kubectl" in finding.fix) == (True, False)


def test_pods_share_their_images_and_keep_no_environment():
    pods = [
        agent_pod(name, "r1", containers=[running(LISTED)[0] | {"env": [{"value": f"pw-{name}"}]}])
        for name in "ab"
    ]
    first, second = read_files([dump(*pods)]).pods
    assert first.images is second.images
    assert (first.images.all, "pw-" in repr(first)) == ((LISTED,), False)


def test_a_lapse_is_told_by_the_nearest_exemption():
    sidecars = running(LISTED, UNLISTED, "other.example/proxy:1")
    near, far = exemption(pools=["restricted"]), exemption(images=["nothing/*"])
    made = agent_pod("a", "r1", containers=sidecars)
    message = of_agent(judged(made, config=config_with(far, near)))["unauthorized-pod"].message
    assert UNLISTED in message and LISTED not in message


def test_an_exemption_for_another_pool_has_not_lapsed_in_this_one():
    config = config_with(exemption(pools=["gpu"])) | {"pools": [POOL, GPU_POOL]}
    report = judged(agent_pod("a", "r1", UNLISTED), config=config)
    assert UNLISTED not in of_agent(report)["unauthorized-pod"].message
