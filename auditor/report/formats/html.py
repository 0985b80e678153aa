"""One self-contained page.

The first findings and pods are plain HTML. The rest follow as data, compressed in a large report,
which the page searches, and adds to the document only as they are shown.
"""

from auditor.report.formats._page import access, assets, provenance, results, summary
from auditor.report.formats._page.findings import finding_list, selections
from auditor.report.formats._page.inventory import pod_table
from auditor.report.formats._page.pools import pictures
from auditor.report.formats._page.scopes import scopes
from auditor.report.formats._page.text import Links, visible
from auditor.report.model import REVIEW, Report


def warm_up() -> None:
    templates = assets.templates()
    for name in templates.list_templates(["html"]):
        templates.get_template(name)


def render(report: Report) -> str:
    fleet = len(report.clusters) > 1
    links = Links(fleet)
    findings, pods, pools = (
        finding_list(report, links),
        pod_table(report, links),
        pictures(report, links),
    )
    rules = results.rules(report)
    named = [(pool.cluster, pool.name, pool.family) for pool in report.pools]
    chosen = selections(report) | {k: v for p in pools for k, v in p.selections.items()}
    plain, packed = assets.embedded(
        {
            "rows": findings.rows,
            "pools": [list(map(visible, names)) for names in named],
            "clusters": [visible(cluster.name) for cluster in report.clusters],
            "selections": {key: findings.by_place(own) for key, own in chosen.items()},
            "pods": pods.rows,
            "shared": pods.shared,
        }
    )
    page = assets.templates().get_template("report.html")
    return page.render(
        report=report,
        fleet=fleet,
        links=links,
        summary=summary,
        clusters=summary.clusters(report, pools),
        pictures=pools,
        findings=findings,
        pods=pods,
        review=access.AccessSection(report),
        rules=rules,
        scopes=list(scopes(report, rules)),
        controls=results.controls(report, rules),
        provenance=provenance,
        REVIEW=REVIEW,
        plain=plain,
        packed=packed,
        style=assets.style(),
        script=assets.script(),
    )
