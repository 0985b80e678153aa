"""The page of a period, as an assessor reads, prints and signs it."""

import base64
import re
from itertools import combinations
from pathlib import Path

import pytest
from msgspec import structs

from auditor.history.formats import html
from auditor.history.model import Acceptance, Change, Enforced, Gap, Period, PeriodExemption
from auditor.history.period.verdicts import add_verdicts
from tests.browser.page import DESKTOP, PHONE, text, texts
from tests.support.history import CLEAN, history, log, minute, record, visit
from tests.support.run import write

ACCEPTED = Acceptance("gap", minute(0), minute(60), "Upgrade", "Security", "CHG-88")
ODD_NAME = 'a"; } </style><b>b</b> \\ é 1'
# A shape's lightness at each pixel, as the browser drew it.
GREYS = """async png => {
  const bytes = Uint8Array.from(atob(png), letter => letter.charCodeAt(0));
  const image = await createImageBitmap(new Blob([bytes]));
  const canvas = new OffscreenCanvas(image.width, image.height)
    .getContext('2d', {willReadFrequently: true});
  canvas.drawImage(image, 0, 0);
  const origin = document.querySelector('.lanes .legend').getBoundingClientRect();
  return [...document.querySelectorAll('.lanes .legend svg')].map(svg => {
    const box = svg.getBoundingClientRect();
    const {data} = canvas.getImageData(box.x - origin.x, box.y - origin.y, box.width, box.height);
    const greys = [];
    for (let at = 0; at < data.length; at += 4)
      greys.push(.3 * data[at] + .59 * data[at + 1] + .11 * data[at + 2]);
    return [svg.getAttribute('class'), svg.parentElement.innerText.trim(), greys];
  });
}"""
VISIBLE = """selectors => selectors.map(selector =>
  [...document.querySelectorAll(selector)].filter(found => found.checkVisibility()).length)"""
VERDICTS = "[...document.querySelectorAll('.badge')].map(badge => badge.parentElement.textContent)"
LOOKS = """shapes => shapes.map(shape => {
  const style = getComputedStyle(shape);
  return [shape.getAttribute('height'), style.fill, style.stroke, style.strokeDasharray].join();
})"""


@pytest.fixture(scope="module")
def visited(tmp_path_factory) -> Period:
    """One pool for an hour, with one visit that an audit log shows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("period"))
        for at in (0, 60):
            record(at, *CLEAN)
        return history(log(*visit(30, 31)))


def episode(period, name, start, end, verdict="breached", pool="restricted", **more):
    model = next(found for found in period.episodes if found.rule == "unauthorized-pod")
    times = {"start": minute(start), "end": minute(end), "ongoing": end == 60}
    return structs.replace(model, name=name, pool=pool, verdicts={pool: verdict}, **times, **more)


def judged(period, **changes):
    changed = structs.replace(period, **changes)
    changed.pools = [
        structs.replace(pool, claims={}, claims_over_time={}) for pool in changed.pools
    ]
    add_verdicts(changed)
    return changed


def busy_period(period):
    """One pool in every state, with a row in every table."""
    states = enumerate(("deny", "warn", "off", "unknown", "drifted"))
    enforcement = [Enforced(minute(12 * n), minute(12 * n + 12), state) for n, state in states]
    changed = judged(
        period,
        pools=[structs.replace(period.pools[0], enforcement=enforcement)],
        episodes=[
            episode(period, "agreed", 1, 5, exception=ACCEPTED),
            *(episode(period, f"early-{at}", at, at + 1, "exposed") for at in (7, 9, 11, 13)),
            episode(period, "intruder", 20, 20.1),
            episode(period, "agent", 0, 60, status="exempt", reason="Monitoring"),
            episode(period, "lingering", 50, 60, "exposed"),
        ],
        gaps=[Gap("prod", minute(25), minute(30), "the log is silent")],
        changes=[Change("prod", minute(18), "The config changed", None, "config")],
        exemptions=[PeriodExemption("prod", minute(0), minute(60), ["*"], "agent", "Monitoring")],
    )
    changed.pools[0].unknown = [(minute(35), minute(42))]
    return changed


def fleet_period(period):
    """86 pools in 43 clusters. The bad ones come last."""
    names = [f"site-{number:02}" for number in range(43)]
    return judged(
        period,
        clusters=[structs.replace(period.clusters[0], name=name) for name in names],
        pools=[
            structs.replace(period.pools[0], cluster=cluster, name=name)
            for cluster in names
            for name in ("gpu", "pci")
        ],
        episodes=[
            episode(period, "agreed", 5, 9, pool="gpu", cluster="site-01", exception=ACCEPTED),
            episode(period, "tolerant", 40, 60, "exposed", "gpu", cluster="site-41"),
            episode(period, "agreed", 5, 9, pool="pci", cluster="site-42", exception=ACCEPTED),
            episode(period, "intruder", 20, 21, pool="pci", cluster="site-42"),
        ],
        gaps=[Gap("site-40", minute(25), minute(30), "the log is silent")],
        logs=[structs.replace(period.logs[0], cluster=name) for name in names],
    )


@pytest.fixture
def open_period(tab):
    """Opens a period's page, and afterwards holds it to no errors and no requests."""
    (page, events), opened = tab(False), []

    def open_page(period, size=DESKTOP, media="screen"):
        file = Path(write(f"period-{len(opened)}.html", html.render(period)))
        opened.append(file.resolve().as_uri())
        page.set_viewport_size(size)
        page.emulate_media(media=media, color_scheme="light")
        page.goto(opened[-1])
        return page

    yield open_page
    complaints = [event for event in events if not event.startswith(tuple(opened))]
    events.clear()
    assert complaints == []


def named(page):
    return re.findall(r"shop/([\w-]+)", text(page, ".lane .episode"))


def test_a_lane_names_what_is_still_open_then_the_gravest_and_leads_to_the_rest(
    open_period, visited
):
    page = open_period(busy_period(visited))
    assert named(page) == ["lingering", "intruder", "early-7", "early-9"]
    assert text(page, ".lane .episode").startswith("Still open since 2027-01-15 06:50:00")
    page.get_by_text("3 more episodes").click()
    assert named(page)[4:] == ["early-11", "early-13", "agreed"]
    page.locator(".lane .episode a").last.click()
    assert "shop/agreed" in text(page, "tr:target")


def test_open_episodes_crowd_out_neither_each_other_nor_a_breach_that_the_table_lacks(
    open_period, visited, monkeypatch
):
    monkeypatch.setattr(html, "ROWS", 5)
    still_open = [episode(visited, f"open-{at}", at, 60, "exposed") for at in range(5)]
    page = open_period(judged(visited, episodes=[episode(visited, "gone", 1, 2), *still_open]))
    assert named(page) == [*(found.name for found in still_open), "gone"]
    assert page.locator(".lane .episode a").count() == 5


def test_a_fleet_starts_with_what_needs_attention(open_period, visited):
    page = open_period(fleet_period(visited))
    assert texts(page, ".top li") == [
        "breached site-42/pci with 1 exception",
        "exposed site-41/gpu 1 episode still open",
        "unknown site-40/gpu",
        "unknown site-40/pci",
        "clean site-01/gpu with 1 exception (otherwise breached)",
    ]
    legend = page.locator(".lanes .legend").bounding_box()
    assert legend["y"] < page.locator(".lane").first.bounding_box()["y"] < DESKTOP["height"]
    assert page.evaluate("document.documentElement.scrollHeight") < 4000
    lanes = texts(page, ".lane")
    assert ["Jan 15 06:00" in lane and "Jan 15 07:00" in lane for lane in lanes] == [True] * 5
    assert text(page, ".lanes > details > summary") == "81 clean or isolated pools"
    page.get_by_role("link", name="site-41/gpu").click()
    assert text(page, ".lane:target").startswith("exposed site-41/gpu")


def test_a_gap_shows_through_an_episode_and_a_drafted_exemption_is_marked(open_period, visited):
    sampled = episode(visited, "intruder", 10, 60, basis="scans", first_seen=minute(50))
    drafted = PeriodExemption("prod", minute(0), minute(60), ["*"], "agent", "REVIEW: an agent")
    gaps = [Gap("prod", minute(10), minute(50), "no scan")]
    page = open_period(judged(visited, episodes=[sampled], gaps=gaps, exemptions=[drafted]))
    assert page.locator(".lane .verdict rect").last.get_attribute("class") == "gap"
    assert "some time after 2027-01-15 06:10:00" in text(page, ".lane .episode")
    assert "first seen 2027-01-15 06:50:00" in text(page, ".lane .episode")
    assert "not reviewed REVIEW: an agent" in texts(page, "td")


def test_a_print_has_all_that_is_folded(open_period, visited):
    page = open_period(fleet_period(visited), media="print")
    parts = [".lane", ".pool .facts", ".basis", ".digest", ".old-browser"]
    assert page.evaluate(VISIBLE, parts) == [86, 86, 43, 43, 0]
    verdicts = page.evaluate(VERDICTS)
    excepted = [said for said in verdicts if "site-01/gpu" in said or "site-42/pci" in said]
    assert ["with 1 exception" in said for said in excepted] == [True] * 8


def test_no_two_states_look_alike_in_grey_and_the_legend_has_each(open_period, visited):
    page = open_period(busy_period(visited))
    drawn, explained = (
        set(page.locator(f"{part} rect").evaluate_all(LOOKS))
        for part in (":is(.lane, .pool)", ".legend")
    )
    assert len(drawn) > 10
    assert drawn <= explained
    picture = base64.b64encode(page.locator(".lanes .legend").screenshot()).decode()
    swatches = page.evaluate(GREYS, picture)
    for (row, word, greys), (other_row, other_word, others) in combinations(swatches, 2):
        if row == other_row:
            unlike = sum(abs(one - other) > 40 for one, other in zip(greys, others, strict=True))
            assert unlike >= 20, (word, other_word)


def test_the_signing_block_says_what_is_signed(open_period, visited):
    period = fleet_period(visited)
    page = open_period(period)
    block = text(page, ".signing")
    assert all(cluster.name in block for cluster in period.clusters)
    assert "2027-01-15 06:00:00 to 2027-01-15 07:00:00 UTC" in block
    assert text(page, "h1") in block
    assert "breached site-42/pci with 1 exception" in block
    assert block.endswith("Reviewed by Date Signature")


def test_each_printed_page_has_its_number_and_its_subject_as_text(open_period, visited):
    clusters = [structs.replace(visited.clusters[0], name=ODD_NAME)]
    page = open_period(structs.replace(visited, clusters=clusters), media="print")
    margins = page.evaluate("""() => Object.fromEntries([...document.styleSheets[0].cssRules]
      .flatMap(rule => rule instanceof CSSMediaRule ? [...rule.cssRules] : [rule])
      .filter(rule => rule instanceof CSSPageRule).flatMap(rule => [...rule.cssRules])
      .filter(box => box.style.content).map(box => [box.name, box.style.content]))""")
    assert margins == {
        "top-left": '"' + re.sub(r'["\\]', r"\\\g<0>", ODD_NAME) + '"',
        "top-right": '"2027-01-15 06:00:00 to 2027-01-15 07:00:00 UTC"',
        "bottom-left": '"1 pool breached"',
        "bottom-right": '"page " counter(page) " of " counter(pages)',
    }
    assert ODD_NAME in text(page, ".signing")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) > 1


def test_on_a_phone_each_cell_has_its_columns_heading(open_period, visited):
    page = open_period(busy_period(visited), PHONE)
    assert page.locator("table").count() == 6
    labels = page.locator("td").evaluate_all("""cells => cells.map(cell => [
      getComputedStyle(cell, '::before').content,
      `"${cell.closest('table').tHead.rows[0].cells[cell.cellIndex].textContent}"`])""")
    assert [label for label, _ in labels] == [heading for _, heading in labels]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


@pytest.mark.parametrize(
    ("basis", "said", "unsaid"),
    [
        ("scans", "scan", "watch|audit log"),
        ("watch", "watch", "scan|audit log"),
        ("auditLog", "audit log", "watch|only scans"),
    ],
)
def test_the_limits_and_gaps_speak_of_what_the_period_rests_on(
    open_period, visited, basis, said, unsaid
):
    (cluster,), (pool,) = visited.clusters, visited.pools
    read = cluster.log if basis == "auditLog" else None
    clusters = [structs.replace(cluster, log=read, watched=basis == "watch")]
    pools = [structs.replace(pool, basis=basis)]
    page = open_period(structs.replace(visited, clusters=clusters, pools=pools))
    for footer in (text(page, "#about-gaps"), text(page, ".limits")):
        assert said in footer
        assert not re.search(unsaid, footer)
