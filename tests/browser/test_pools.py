"""A pool's picture leads to what is behind it."""

import pytest

from tests.browser.page import each_kind, pods, shown, text, texts


@pytest.mark.parametrize("kind", ["single", "fleet", "baseline", "forbidden", "large"])
def test_a_legend_adds_up(show, kind):
    page, report = show(kind)
    for number, pool in enumerate(report.pools):
        names = page.locator(f"#pool-{number} .tile b").all_text_contents()
        assert sum(map(int, texts(page, f"#pool-{number} .nodes summary b"))) == len(names)
        twice = [node for node in pool.nodes if node.intruders and node.tainted is False]
        assert sorted(names) == sorted(node.name for node in (*pool.nodes, *twice))


@each_kind
def test_no_link_leads_to_nothing(show, kind):
    page, _ = show(kind)
    dead = page.evaluate(
        """within => {
          const links = document.querySelectorAll(`nav a, .verdicts a, .fleet a, ${within}`);
          return [...new Map([...links].map(a => [a.hash, a])).values()].filter(a => {
            const [anchor, query] = a.hash.slice(1).split("?");
            if (!query) return !document.getElementById(anchor);
            location.hash = a.hash;
            const count = document.querySelector(`#${anchor} [role=status]`)?.textContent;
            return count?.startsWith("0 ") && !/ (0 pods|pods unknown)/.test(a.textContent);
          }).map(a => a.hash);
        }""",
        "[data-cluster=us] a" if kind == "fleet" else ".pool a, td a",
    )
    assert dead == []
    assert text(page, ".pool h3")


def test_a_node_leads_to_its_pods_and_then_to_its_findings(show):
    page, report = show("breached")
    page.click(".tile:has(b:text-is('r1'))")  # and not r10
    on_node = [f"{p.namespace}/{p.name}" for p in report.pools[0].inventory if p.node == "r1"]
    assert sorted(pods(page)) == sorted(on_node)
    assert 0 < page.locator("#inventory").bounding_box()["y"] < 200
    page.click("#node-findings")
    assert shown(page) == [f.id for f in report.findings if any(o.node == "r1" for o in f.objects)]


def test_a_finished_intruder_marks_its_node(show):
    page, _ = show("breached")
    assert "r10 1 pod, 1 unauthorized" in texts(page, ".intruded .tile")


def test_workloads_and_counts_lead_to_their_findings_or_pods(show):
    page, report = show("single")

    def ids(**wanted):
        found = (f for f in report.findings if all(getattr(f, k) == v for k, v in wanted.items()))
        return sorted(f.id for f in found)

    for link, expected in (
        ("behind this verdict", sorted(report.pools[0].findings)),
        ("shop/cart", ids(name="cart")),
        ("shop/thumbnails", ids(rule="node-missing-taint")),  # its way in
    ):
        page.click(f"#pool-0 a:has-text('{link}')")
        assert sorted(shown(page)) == expected
    page.click("#pool-0 a:text-is('payments/ledger')")
    assert pods(page) == [f"payments/ledger-{n}" for n in range(3)]
    page.click("#pool-0 a:has-text('pods on its nodes')")
    assert len(pods(page)) == len(report.pools[0].inventory)


def test_a_count_of_workloads_leads_to_those_workloads(show):
    page, _ = show("crowded")
    groups = page.locator(".reach > div > div", has=page.locator("h5 a[href*='of=pool-']")).all()
    assert len(groups) == 2
    for group in groups:
        names = group.locator("li > .name:not(.soft)").all_text_contents()
        group.locator("h5 a").click()
        assert set(page.locator("#list .who b").all_text_contents()) == set(names)
