"""From a judgement to its report."""

import hashlib
from collections.abc import Mapping
from datetime import datetime

import msgspec
from msgspec import structs

from auditor import __version__
from auditor.inventory.kinds.namespace import Namespace
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.config.written import as_written, digest
from auditor.policy.rules.catalog import POLICIES, builtin
from auditor.policy.rules.routes import route_modules
from auditor.report.model import SCHEMA_VERSION, Cluster, CrossCheck, Finding, Provenance, Report
from auditor.scan import completeness
from auditor.scan.findings.grouping import FindingKey
from auditor.scan.judgement import Judgement
from auditor.scan.reporting import access, origins, owners, summary
from auditor.scan.reporting.findings import Fix, build_finding
from auditor.scan.reporting.inventory import inventories
from auditor.scan.reporting.pools import picture
from auditor.util import clock


def report_of(
    judgement: Judgement,
    fixes: Mapping[FindingKey, Fix],
    cluster: str,
    now: datetime,
    *,
    allow_partial: bool,
) -> Report:
    inventory, checked = judgement.inventory, judgement.cross_check
    complete = completeness.is_complete(judgement.notes, allow_partial=allow_partial)
    findings: dict[FindingKey, Finding] = {}
    for key, judged in judgement.findings.items():
        finding = findings[key] = build_finding(judged, judgement, fixes[key], cluster, now)
        finding.read_from = origins.read_from(judged, inventory)
        access.add_chains(finding, judged, judgement)
    ids = {key: finding.id for key, finding in findings.items()}
    pools, holders, pods = [], access.AccessReporter(judgement), inventories(judgement)
    for pool in judgement.shown_pools:
        pools.append(shown := picture(judgement, pool, cluster, ids))
        shown.inventory = pods[pool]
        holders.add_to(shown, pool)
    coverage = summary.coverage_of(inventory, judgement.notes, cluster)
    coverage.owners = owners.mark(judgement, findings, pools)
    provenance, seen = _provenance(judgement), origins.seen_in(inventory)
    disagreements = [structs.replace(found, cluster=cluster) for found in checked.disagreements]
    return Report(
        schema_version=SCHEMA_VERSION,
        complete=complete,
        engine=judgement.options.engine,
        clusters=[Cluster(cluster, now, complete, provenance=provenance, seen=seen)],
        coverage=coverage,
        cross_check=CrossCheck(checked.compared, disagreements),
        rules=summary.rule_results(judgement, cluster, complete),
        findings=sorted(findings.values(), key=Finding.order),
        pools=pools,
        exemptions=summary.register(judgement, ids, cluster),
        unguarded_namespaces=holders.unguarded(cluster),
    )


def _provenance(judgement: Judgement) -> Provenance:
    inventory, custom = judgement.inventory, judgement.options.custom
    config = judgement.config
    modules = (*builtin().modules, *route_modules(), *(custom.modules if custom else ()))
    policies = [module.source for module in modules]
    for path in sorted((POLICIES / "admission").glob("*.yaml")):
        policies.append(path.read_text(encoding="utf-8"))
    uids = {space.uid for space in inventory.of(Namespace) if space.name == SYSTEM_NAMESPACE}
    return Provenance(
        tool=f"taint-auditor {__version__}",
        engine=judgement.engine_version,
        config_digest=digest(config),
        policy_digest=_digest(policies),
        clock=clock.override(),
        cluster_uid=" ".join(sorted(uids - {""})),  # several, for dumps of several clusters
        server=inventory.server.url,
        server_version=inventory.server.version,
        scanned_by=inventory.server.user,
        config=as_written(config),
        rules_off=[rule.name for rule in judgement.rules if not config.enabled(rule.name)],
    )


def _digest(value: object) -> str:
    return "sha256:" + hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()
