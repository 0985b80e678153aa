"""Who holds a key, in the page."""

from tests.browser.page import text


def row(page, subject):
    found = page.locator("#access tbody tr", has=page.locator(f"th:has-text('{subject}')")).first
    found.locator("summary").click()
    return found


def words(locator):
    return " ".join(locator.inner_text().split())


def test_a_row_for_several_pools_shows_each_ones_chain(show):
    page, _ = show("escapes")
    chains = [words(chain) for chain in row(page, "carl").locator("dd").all()]
    assert [chain.partition(":")[0] for chain in chains] == ["In pci", "In gpu"]
    assert ["RoleBinding pci/cd" in chains[0], "RoleBinding ml/cd" in chains[1]] == [True, True]
    steps = page.locator("#access details[open] li")
    assert steps.first.evaluate("step => getComputedStyle(step).listStyleType") == "decimal"


def test_a_row_says_what_is_wrong_and_leads_to_its_fix(show):
    page, _ = show("escapes")
    assert "Through RoleBinding pci/first, RoleBinding pci/second" in words(row(page, "mia"))
    assert "Its approval expired after 2020-01-01" in words(row(page, "User ed"))
    olga = row(page, "olga")
    assert words(olga.locator("summary")) == "exec, secrets: not approved"
    olga.get_by_role("link", name="secrets").click()
    assert "Read the Secrets of a namespace" in text(page, "#route-secrets")
    olga.get_by_role("link", name="The fix").click()
    assert "remove" in words(page.locator("details.finding[open]", has_text="olga")).lower()


def test_an_escape_is_shown_as_its_cause(show):
    page, _ = show("escapes")
    said = text(page, "#access")
    assert "9 namespaces allow privileged pods, which gives 10 subjects" in said
    assert "team-3 Group team-3 would stop the pods of Pod proxy" in said
    assert said.index("DaemonSet net/cni") < said.index("9 namespaces")
    assert "namespace team-0 team-1 team-2 team-4 team-5 team-6 pod" in text(
        page, "#access .command"
    )
    assert "7 that only hold escape" in said
    assert "net/cni on 1 node, by DaemonSet cni" in said
    assert "DaemonSet net/cni, 1 pod: privileged" in said


def test_without_a_list_nobody_is_painted_as_unapproved(show):
    page, _ = show("not_reviewed")
    assert "not reviewed" in words(row(page, "developers"))
    assert "unapproved" not in text(page, "#access") + text(page, "#pools")
    assert page.locator("#access .unapproved").count() == 0
