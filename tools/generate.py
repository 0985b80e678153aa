"""Write the committed files that are made from others."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from auditor.history.model import Denials, Period
from auditor.history.records.model import ScanRecord
from auditor.policy.config.schema import ConfigFile
from auditor.policy.rules.catalog import builtin
from auditor.report.model import Report
from tools.install import BIN

ROOT = Path(__file__).parents[1]
SAMPLE_TIME = "1796104800"
_EXAMPLE = ["examples/cluster.yaml", "examples/manifests", "--config=examples/taint-auditor.yaml"]


def _output(*command: str | Path, cwd: str | Path = ROOT) -> str:
    environment = os.environ | {"SOURCE_DATE_EPOCH": SAMPLE_TIME}
    return subprocess.run(
        command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def _schema(kind: type) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(kind)}


def _config_schema() -> dict[str, Any]:
    schema = _schema(ConfigFile)
    names = {
        "anyOf": [
            {"enum": [rule.name for rule in builtin().rules]},
            {"type": "string", "pattern": "^custom/"},
        ]
    }
    types = schema["$defs"]
    types["Exemption"]["properties"]["rules"]["items"] = names
    types["ConfigFile"]["properties"]["rules"]["anyOf"][0]["propertyNames"] = names
    for definition in types.values():  # an empty default means "not set", and is not valid to write
        for field in definition["properties"].values():
            if field.get("default") in ("", [], ()):
                del field["default"]
    return schema


def _rule_table() -> str:
    page = (ROOT / "docs/rules.md").read_text(encoding="utf-8")
    head, header, rest = page.partition("| Rule | Severity | Finding |\n|---|---|---|\n")
    rows = (
        f"| [`{r.name}`](../policies/rego/{r.name}/README.md) | {r.severity} | {r.title} |\n"
        for r in builtin().rules
    )
    return head + header + "".join(rows) + rest[rest.index("\n#") :]


def generated() -> dict[str, str]:
    command = (sys.executable, "-m", "auditor")
    scan = (*command, "scan", *_EXAMPLE, "--cluster-name=shop-prod", "--fail-on=never")
    history = (
        *command,
        "history",
        "history",
        "--audit-log=audit.log",
        "--format=html",
        "--fail-on=never",
    )
    chart = (BIN / "helm", "template", "taint-auditor", "deploy/chart", "--namespace=taint-auditor")
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "taint-auditor.yaml").write_text("version: 1")
        admission = _output(*command, "admission", cwd=empty)
    return {
        "policies/admission/rendered/default.yaml": f"# For the built-in pool.\n{admission}",
        "deploy/taint-auditor.yaml": f"# deploy/chart, with its defaults.\n{_output(*chart)}",
        # Helm reads no file outside its chart.
        "deploy/chart/files/alerts.yaml": "# A copy of deploy/alerts.yaml.\n"
        + (ROOT / "deploy/alerts.yaml").read_text(encoding="utf-8"),
        "docs/schemas/config.schema.json": json.dumps(_config_schema(), indent=2) + "\n",
        "docs/schemas/report.schema.json": json.dumps(_schema(Report), indent=2) + "\n",
        "docs/schemas/record.schema.json": json.dumps(_schema(ScanRecord), indent=2) + "\n",
        "docs/schemas/history.schema.json": json.dumps(_schema(Period), indent=2) + "\n",
        "docs/schemas/denials.schema.json": json.dumps(_schema(Denials), indent=2) + "\n",
        "reports/sample/history.html": _output(*history, cwd=ROOT / "examples/tenants"),
        "docs/rules.md": _rule_table(),
        **{
            f"reports/sample/report.{name}": _output(*scan, f"--format={name}")
            for name in ("html", "csv", "json")
        },
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_bytes(text.encode())
