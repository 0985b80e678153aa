"""A repository with many roots, beside a shell loop that only renders them."""

import json
from pathlib import Path

from benchmarks.measure import SCAN, in_turns, row

_LOOP = """
for overlay in overlays/*; do kustomize build "$overlay"; done
for values in releases/*.values; do helm template app charts/app --values "$values"; done
"""
_TEMPLATE = """{{ range until 5 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $.Release.Name }}-{{ . }} }
spec:
  template:
    spec:
      containers: [{name: app, image: {{ $.Values.image }} }]
      tolerations: {{ toJson $.Values.tolerations }}
{{ end }}
"""


def _write(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def _deployment(name: str, **spec: object) -> dict[str, object]:
    template = {"spec": {"containers": [{"name": "app", "image": "app:1"}], **spec}}
    about = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
    return about | {"spec": {"template": template}}


def _repository(folder: Path, roots: int) -> Path:
    """Two roots in three are overlays, and the others are Flux's releases. No two are equal."""
    names = [f"app-{number}.json" for number in range(5)]
    for name in names:
        _write(folder / "base" / name, _deployment(name.removesuffix(".json")))
    _write(folder / "base/kustomization.yaml", {"resources": names})
    _write(
        folder / "charts/app/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"}
    )
    _write(folder / "charts/app/templates/app.yaml", _TEMPLATE)
    for number in range(roots):
        team = f"team-{number}"
        tolerations = [{"key": team} if number % 10 else {"operator": "Exists"}]
        if number % 3:
            own = {"resources": ["../../base"], "namespace": team, "patches": [{"path": "p.yaml"}]}
            _write(folder / "overlays" / team / "kustomization.yaml", own)
            _write(
                folder / "overlays" / team / "p.yaml", _deployment("app-0", tolerations=tolerations)
            )
            continue
        values = {"image": f"app:{number}", "tolerations": tolerations}
        release = {
            "apiVersion": "helm.toolkit.fluxcd.io/v2",
            "kind": "HelmRelease",
            "metadata": {"name": "app", "namespace": team},
            "spec": {"chart": {"spec": {"chart": "charts/app"}}, "values": values},
        }
        _write(folder / "releases" / f"{team}.yaml", release)
        _write(folder / "releases" / f"{team}.values", values)
    return folder


def repositories(folder: Path) -> None:
    seconds = {}
    for roots in (30, 300):
        own = _repository(folder / str(roots), roots)
        loop, scan = in_turns([["/bin/sh", "-ec", _LOOP], [*SCAN, ".", "--format=json"]], own, 3)
        judged = json.loads((own / "stdout").read_text())["coverage"]["workloads"]
        if judged != 5 * roots:
            raise RuntimeError(f"{roots} roots gave {judged} workloads")
        seconds[roots] = scan.seconds
        row(f"{roots} roots", "a shell loop", loop)
        row(f"{roots} roots", "taint-auditor", f"{scan}, {scan.seconds / loop.seconds:.2f} times")
    row("Ten times the roots", "taint-auditor", f"{seconds[300] / seconds[30]:.1f} times")
