"""The list of findings: the first rows as HTML, and every row as data for findings.js."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, cast

from markupsafe import Markup

from auditor.policy.rules.catalog import SEVERITIES
from auditor.report.formats import _wording
from auditor.report.formats._controls import CONTROLS
from auditor.report.formats._page.assets import templates
from auditor.report.formats._page.text import Links, visible
from auditor.report.formats._rows import Row, pod_count, pods_of, rows_of, status
from auditor.report.model import Finding, RegisterEntry, Report
from auditor.report.sharing import slices_of
from auditor.util.shell import comment
from auditor.util.words import count

_NODES_LINKED = 12
INLINE_FINDINGS = 500
INLINE_CHARACTERS = 1_500_000


@dataclass
class FindingList:
    total: int
    inline: list[Markup]
    inline_findings: int
    rows: list[list[object]]
    options: dict[str, list[str]]  # of each filter
    places: dict[str, int]  # by a finding's id, its place among those of all rows

    def by_place(self, selection: dict[str, Any]) -> dict[str, object]:
        """Many pools can have the same thousands of findings, which tend to stand in a row."""
        places = sorted(self.places[id_] for id_ in selection.get("ids", ()) if id_ in self.places)
        return {k: v for k, v in selection.items() if k != "ids"} | {"slices": slices_of(places)}


def finding_list(report: Report, links: Links) -> FindingList:
    gone = [*report.baseline.unverified, *report.baseline.resolved] if report.baseline else []
    findings = [*report.findings, *gone]
    rows, writer = rows_of(findings), _Writer(report, links)
    inline, room, written = [], INLINE_CHARACTERS, 0
    for row in rows:
        if written >= INLINE_FINDINGS:
            break
        html = writer.row(row, writer.parts(row))
        if (room := room - len(html)) < 0:
            break
        inline.append(html)
        written += len(row)
    data = [_data(row) for row in rows[: len(inline)]]
    # A later row has its findings apart, so that the page adds them when it is opened.
    data += (
        _data(row, str(writer.row(row)), list(map(str, writer.parts(row))))
        for row in rows[len(inline) :]
    )
    current = enumerate(finding for row in rows for finding in row)
    places = {f.id: place for place, f in current if status(f) in ("open", "exempt")}
    return FindingList(len(findings), inline, written, data, _options(report, findings), places)


def selections(report: Report) -> dict[str, dict[str, object]]:
    """The findings that `of=` in a link stands for, by their ids or their rules."""
    found: dict[str, dict[str, object]] = {}
    for number, pool in enumerate(report.pools):
        label = f"behind the verdict of {_wording.pool_name(report, pool)}"
        found[f"pool-{number}"] = {"label": visible(label), "ids": pool.findings}
    for number, entry in enumerate(report.exemptions):
        label = f"covered by the exemption for {entry.target}"
        found[f"exemption-{number}"] = {"label": visible(label), "ids": entry.covers}
        label = f"no longer covered by the exemption for {entry.target}"
        found[f"lapsed-{number}"] = {"label": visible(label), "ids": entry.would_cover}
    for key, title in CONTROLS.items():
        rules = [visible(rule.name) for rule in report.rules if key in rule.controls]
        found[key] = {"label": f"under {title}", "rules": rules}
    return found


class _Writer:
    """Calls the macros of finding.html, which takes much longer from a template."""

    def __init__(self, report: Report, links: Links) -> None:
        fleet = len(report.clusters) > 1
        module = templates().get_template("finding.html").make_module({"fleet": fleet})
        self._macros: dict[str, Any] = vars(module)
        self._names_cluster = fleet or report.merged
        self._with_open = {(f.cluster, f.kind, f.namespace, f.name) for f in report.open}
        self._links = links
        self._with_pods = {(p.cluster, pod.node) for p in report.pools for pod in p.inventory or ()}
        self._exemptions: dict[str, list[tuple[int, RegisterEntry]]] = defaultdict(list)
        for number, entry in enumerate(report.exemptions):
            for finding_id in (*entry.covers, *entry.would_cover):
                self._exemptions[finding_id].append((number, entry))

    def row(self, row: Row, parts: Sequence[Markup] = ()) -> Markup:
        f, several = row[0], len(row) > 1
        pools = "" if f.pool is None else _wording.pools(row, 3)
        about = status(f), _pods(pod_count(row)), pools, _wording.novelty(row), several
        return cast(Markup, self._macros["row"](f, *about, parts if several else [self._body(f)]))

    def parts(self, row: Row) -> list[Markup]:
        if len(row) == 1:
            return []
        return [self._macros["part"](f, status(f), _pods(f.pods), self._body(f)) for f in row]

    def _body(self, f: Finding) -> Markup:
        prefix = f"{f.namespace}/" if f.namespace else ""
        pods = "\n".join(
            f"{prefix}{affected.name} on {affected.node}"
            if affected.node
            else prefix + affected.name
            for affected in f.objects
            if affected.kind == "Pod"
        )
        names = sorted({affected.node for affected in f.objects if affected.node})
        nodes = [(name, self._node_link(f.cluster, name)) for name in names[:_NODES_LINKED]]
        entries = self._exemptions.get(f.id, ()) if status(f) == f.status else ()
        about = status(f), pods, self._fix(f), nodes, len(names), entries
        return cast(Markup, self._macros["body"](f, *about))

    def _node_link(self, cluster: str, node: str) -> str:
        """Only a pool's nodes have their pods in the report."""
        to = self._links.pods if (cluster, node) in self._with_pods else self._links.findings
        return to(cluster, node=node)

    def _fix(self, f: Finding) -> str:
        """An exempt finding's fix would undo what was agreed, so it is a last resort."""
        state = status(f)
        needed = state == "open" or (
            state == "exempt"
            and f.blocked_by_enforcement
            and (f.cluster, f.kind, f.namespace, f.name) not in self._with_open
        )
        if not (needed and f.fix):
            return ""
        return f"{comment(f'For cluster {f.cluster}')}\n{f.fix}" if self._names_cluster else f.fix


def _pods(number: int) -> str:
    return count(number, "pod") if number else ""


def _data(row: Row, html: str = "", parts: Sequence[str] = ()) -> list[object]:
    """What the page filters and sorts by. findings.js names these in the same order."""
    f = row[0]
    findings: list[tuple[object, ...]] = [(f.id, visible(f.pool), f.change, f.pods)]
    if len(row) > 1:
        findings = [
            (finding.id, visible(finding.pool), finding.change, pods, part)
            for finding, pods, part in zip_longest(row, pods_of(row), parts)
        ]
    names = map(visible, (f.rule, f.cluster, f.kind, f.namespace, f.name, f.owner))
    return [f.severity, status(f), *names, findings, html]


def _options(report: Report, findings: Sequence[Finding]) -> dict[str, list[str]]:
    pools = {name for pool in report.pools for name in (pool.name, pool.family)}
    values: dict[str, set[str | None]] = {
        "status": {*map(status, findings), *(("new", "unchanged") if report.baseline else ())},
        "rule": {f.rule for f in findings},
        "pool": pools | {f.pool for f in findings},
        "namespace": {f.namespace for f in findings},
        "owner": {f.owner for f in findings},
    }
    options = {name: sorted(filter(None, found)) for name, found in values.items()}
    return {
        "severity": [*SEVERITIES],
        **{name: choices for name, choices in options.items() if choices},
    }
