"""Which cluster was scanned, by whom, and with what."""

import yaml

from auditor.report.model import Cluster

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def facts(cluster: Cluster) -> list[tuple[str, str, str]]:
    """Each with its title, its value, and what to say if it has none."""
    known = cluster.provenance
    of_files = cluster.seen is not None and not cluster.seen.live
    not_live = "none: a scan of files" if of_files else "unknown"
    off = known.rules_off
    return [
        ("Cluster UID", known.cluster_uid, "unknown"),
        ("Server", known.server, not_live),
        ("Server version", known.server_version, not_live),
        ("Scanned by", known.scanned_by, not_live),
        ("Tool", known.tool, "unknown"),
        ("Engine", known.engine, "no engine ran" if known.tool else "unknown"),
        ("Policy digest", known.policy_digest, "unknown"),
        ("Config digest", known.config_digest, "unknown"),
        ("Rules off", ", ".join(off or ()), "unknown" if off is None else "none"),
    ]


def config(cluster: Cluster) -> str:
    """As YAML, or '' if the report lacks it."""
    settings = cluster.provenance.config
    if settings is None:
        return ""
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
