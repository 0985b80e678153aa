"""The denials in a log or a watch, as a table or as CSV."""

from collections.abc import Iterator
from itertools import groupby

from auditor.history.formats import wording
from auditor.history.model import Denial, Denials
from auditor.report.formats.csv import BOM, row_of
from auditor.util import yamlout
from auditor.util.columns import paragraph
from auditor.util.words import count, printable, some

_HEADINGS = {
    "deny": "Refused",
    "warn": "Warned about, and would be refused",
    "break-glass": "Let through by breakGlass",
}
_COLUMNS = (
    "action",
    "rule",
    "pool",
    "kind",
    "namespace",
    "name",
    "users",
    "count",
    "first",
    "last",
)


def as_table(found: Denials) -> str:
    lines = []
    for action, rows in groupby(found.denials, lambda denial: denial.action):
        lines.append("Would be refused" if found.watched else _HEADINGS[action])
        for (kind, namespace, name), own in groupby(rows, lambda d: (d.kind, d.namespace, d.name)):
            target = (f"{namespace}/" if namespace else "") + (name or "(the log has no name)")
            lines += paragraph(f"{kind} {target}", indent=2)
            lines += [line for denial in own for line in paragraph(_sentence(denial), indent=4)]
        lines.append("")
    lines += _basis(found)
    lines += [line for gap in found.gaps[:10] for line in paragraph(gap, "Gap", 5)]
    review = found.review
    admission = {"controllers": review.controllers, "schedulers": review.schedulers}
    config = {
        "exemptions": review.exemptions,
        "admission": {k: v for k, v in admission.items() if v},
    }
    if entries := {key: value for key, value in config.items() if value}:
        advice = (
            "To review: each entry lets something into a pool, so fix the workload unless it "
            "belongs there. Add the rest to what the config has. A list of schedulers must name "
            "system:kube-scheduler too."
        )
        lines += [
            "",
            *paragraph(advice),
            "",
            *map(printable, yamlout.stream([entries]).splitlines()),
        ]
    return "\n".join(lines) + "\n"


def _basis(found: Denials) -> Iterator[str]:
    if found.log:
        if not found.denials:
            yield "No policy of taint-auditor objected to a request, or none was installed."
        yield from paragraph(wording.log(found.log))
    if found.watched:
        if not found.denials:
            yield "The policies would have refused nothing that the watch saw being written."
        first, last = map(wording.time, found.watched)
        yield from paragraph(
            f"The watch ran from {first} to {last} UTC. It does not see who sent a request, so it "
            "assumes that each pod's owner and scheduler are trusted. For the workloads that "
            "were there before, run `taint-auditor scan --fail-on blocked`."
        )


def _sentence(denial: Denial) -> str:
    first, last = wording.time(denial.first), wording.time(denial.last)
    where = f" in pool {denial.pool}" if denial.pool else ""
    by = f" by {some(denial.users)}" if denial.users else ""
    return (
        f"{denial.rule}{where}: {count(denial.count, 'request')}{by}, "
        f"{first if first == last else f'{first} to {last}'}"
    )


def as_csv(found: Denials) -> str:
    rows = [
        row_of(
            [
                d.action,
                d.rule,
                d.pool,
                d.kind,
                d.namespace,
                d.name,
                ", ".join(d.users),
                str(d.count),
            ]
            + [f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in (d.first, d.last)]
            + [""]
        )
        for d in found.denials
    ]
    rows += [row_of(["gap", *[""] * (len(_COLUMNS) - 1), gap]) for gap in found.gaps]
    return "\r\n".join([BOM + ",".join((*_COLUMNS, "note")), *rows, ""])
