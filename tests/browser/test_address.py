"""Links, reloading and Back."""

from playwright.sync_api import expect

from tests.browser.page import each_kind, each_packing, pods, ready, shown, text


@each_kind
def test_a_reload_keeps_the_filters_and_the_open_finding(show, kind):
    page, report = show(kind, "#findings?severity=low&sort=name")
    low = sorted((f for f in report.findings if f.severity == "low"), key=lambda f: f.name)
    if low:
        page.click(f"#f-{low[-1].id} summary")
    page.reload()
    ready(page)
    assert shown(page) == [f.id for f in low]
    assert [page.input_value(each) for each in ("#filter-severity", "#sort")] == ["low", "name"]
    opened = page.locator(".finding[open]").evaluate_all("found => found.map(each => each.id)")
    assert opened == [f"f-{f.id}" for f in low[-1:]]


def test_back_and_forward_keep_the_controls_and_the_list_together(show):
    page, _ = show("single")

    def state():
        controls = ("#filter-severity", "#search", "#pods-filter-node")
        return [*map(page.input_value, controls), shown(page), pods(page)]

    states = [state()]
    for step in (
        lambda: page.select_option("#filter-severity", "critical"),
        lambda: page.locator("#search").press_sequentially("cart"),
        lambda: page.select_option("#pods-filter-node", "gpu-1"),
        lambda: page.click("#findings .chips a:has-text('search')"),
    ):
        step()
        assert state() not in states
        states.append(state())
    page.goto("about:blank")
    for expected in reversed(states):
        page.go_back()
        ready(page)
        assert state() == expected
    page.go_forward()
    assert state() == states[1]


def test_back_returns_to_the_place_of_the_click(show):
    page, _ = show("single")
    page.click("#pool-1 .tile")
    expect(page.locator("#pool-1 .tile")).not_to_be_in_viewport()
    page.go_back()
    expect(page.locator("#pool-1 .tile")).to_be_in_viewport()


def test_the_menu_keeps_the_filters_and_closing_a_finding_forgets_it(show):
    page, _ = show("single", "#findings?rule=pool-empty")
    page.click(".finding summary")
    assert page.url.endswith(f"#f-{shown(page)[0]}?rule=pool-empty")
    page.click(".finding summary")
    assert page.url.endswith("#findings?rule=pool-empty")
    page.click("nav a:text-is('Rules')")
    assert page.url.endswith("#rules?rule=pool-empty")


def test_an_odd_address_shows_what_it_filters_by(show):
    page, _ = show("single", "#f-gone?rule=<b>%&of=__proto__&sort=html&other=1")
    assert shown(page) == []
    assert page.input_value("#filter-rule") == "<b>%"
    assert text(page, "#findings .chips") == "rule: <b>%__proto__"


@each_packing
def test_a_link_leads_to_one_pool_of_a_row_even_if_a_filter_hides_it(show, packed):
    page, report = show("family", packed=packed)
    first, *_, last = (f for f in report.open if f.rule == "unauthorized-pod")
    page.evaluate("hash => location.hash = hash", f"f-{last.id}")
    expect(page.locator(f"#f-{last.id} .fix")).to_be_in_viewport()
    page.evaluate("hash => location.hash = hash", f"f-{first.id}?pool={last.pool}")
    expect(page.locator(f"#f-{first.id} h3")).to_be_focused()
    page.click(f"#f-{first.id} .copy")
    expect(page.locator(f"#f-{first.id} .copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == first.fix


def test_a_link_to_what_the_report_lacks_says_so(show):
    for fragment, words in (("#f-0123", "finding 0123"), ("#verdict?cluster=no", "cluster no")):
        page, _ = show("fleet", fragment)
        expect(page.locator("#absent")).to_have_text(f"This report has no {words}.")
    expect(show("fleet")[0].locator("#absent")).to_be_hidden()
