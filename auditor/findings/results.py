"""All that the rules have said about one inventory. Everything in a report follows from this."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from auditor.config.exemptions import ENTRY_RULES, ref_of
from auditor.config.model import Pool
from auditor.engines.base import Answer, Standing
from auditor.findings.lapses import lapse_of
from auditor.findings.occurrences import Occurrence
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.subjects import Alike, Scan

Standings = list[tuple[Standing, Sequence[Sequence[Pod]]]]


@dataclass
class Results:
    """It keeps what it has if an engine then fails."""

    occurrences: list[Occurrence] = field(default_factory=list)
    unreported: list[Occurrence] = field(default_factory=list)  # of rules that are switched off
    standings: dict[Pool, Standings] = field(default_factory=lambda: defaultdict(list))
    judged: dict[str, set[str | None]] = field(default_factory=dict)  # each rule's pools
    # By exemption: each workload, with a pool into which it lets an accepted blanket toleration.
    let_in: dict[int, set[tuple[Ref, str]]] = field(default_factory=lambda: defaultdict(set))
    finished: bool = False  # every built-in rule has answered

    def add(self, scan: Scan, answer: Answer, pool: Pool | None, about: Sequence[Alike]) -> None:
        for rule, violations in answer.violations.items():
            kept = self.occurrences if scan.config.enabled(rule) else self.unreported
            for violation in violations:
                for alike in about:
                    match = scan.exemptions.match([rule], violation.pool, alike[0])
                    kept.append(Occurrence(rule, violation, ref_of(alike[0]), alike, match))
                    kept[-1].lapse = lapse_of(kept[-1], scan.exemptions)
                    scan.used_exemptions.update(scan.exemptions.in_doubt(alike[0]))
                    if match and kept is self.occurrences:
                        scan.used_exemptions.update(match.indexes)
        if pool and answer.standing:
            self.standings[pool].append((answer.standing, cast(Sequence[Sequence[Pod]], about)))
            if answer.standing.undecided:
                matters = answer.standing.fits and not answer.standing.let_in
                pods = (pod for alike in about for pod in alike if isinstance(pod, Pod))
                scan.undecided += ((pool, pod, matters) for pod in pods)
            for alike in about if answer.standing.needs_exemption else ():
                match = scan.exemptions.match(ENTRY_RULES, pool.name, alike[0])
                for index in match.indexes if match else ():
                    scan.used_exemptions.add(index)
                    self.let_in[index].add((ref_of(alike[0]), pool.name))
