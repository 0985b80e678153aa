"""Small repositories for kustomize, Helm, Flux and Argo CD, written into the working directory."""

from pathlib import Path

import yaml

from tests.support.objects import workload
from tests.support.rbac import PCI, TAINT
from tests.support.run import scan_paths, write

CONFIG = {"pools": [PCI]}
EXISTS = {"operator": "Exists"}
SPEC = "/spec/template/spec"
_TEMPLATE = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "registry.example/web:1"}]
      tolerations: {{ toJson .Values.tolerations }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
"""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, _):
        return True

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def text(*documents):
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False)


def put(name, *documents):
    return write(name, text(*documents))


def deployment(name="web", tolerations=(), **spec):
    """Without a namespace."""
    made = workload("Deployment", name, tolerations, **spec)
    del made["metadata"]["namespace"]
    return made


def kustomization(folder, *resources, **settings):
    return put(f"{folder}/kustomization.yaml", {"resources": list(resources), **settings})


def base(*objects, folder="base"):
    put(f"{folder}/web.yaml", *(objects or [deployment("web", [TAINT])]))
    kustomization(folder, "web.yaml")


def overlay(namespace, **settings):
    return kustomization(f"overlays/{namespace}", "../../base", namespace=namespace, **settings)


def patch(*tolerations, name="web", **spec):
    spec = {"template": {"spec": {"tolerations": list(tolerations), **spec}}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def adding(path, value):
    return {"op": "add", "path": f"{SPEC}/{path}", "value": value}


def inline(*operations):
    return {"target": {"kind": "Deployment"}, "patch": text(list(operations))}


def chart(folder="charts/web", template=_TEMPLATE, settings=None, **values):
    about = {"apiVersion": "v2", "name": Path(folder).name, "version": "1.0.0"}
    put(f"{folder}/Chart.yaml", about | (settings or {}))
    put(f"{folder}/values.yaml", {"tolerations": [], "nodeSelector": {}} | values)
    write(f"{folder}/templates/web.yaml", template)


def custom(api_version, kind, name, namespace, **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def flux(name, path, **spec):
    source = {"kind": "GitRepository", "name": "flux-system"}
    spec = {"interval": "10m", "prune": True, "sourceRef": source, "path": path} | spec
    return custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", **spec)


def release(name="web", namespace="shop", source=("GitRepository", "./charts/web"), **spec):
    reference = {"kind": source[0], "name": "charts"}
    spec = {"chart": {"spec": {"chart": source[1], "sourceRef": reference}}} | spec
    return custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, **spec)


def application(name="web", namespace="shop", sources=None, **source):
    spec = {"sources": sources} if sources else {"source": source}
    destination = {"namespace": namespace}
    return custom(
        "argoproj.io/v1alpha1", "Application", name, "cd", destination=destination, **spec
    )


def judged(*paths, config=CONFIG, **options):
    return scan_paths(*(paths or ["."]), config=config, **options)


def entering(report):
    """The open findings on tolerations, each with the files and lines that wrote them."""
    return {
        finding.target: sorted({f"{place.file}:{place.line}" for place in finding.evidence})
        for finding in report.open
        if finding.rule in ("blanket-toleration", "unauthorized-toleration")
    }


def line(file, words):
    """`file:number` for the last line that has these words."""
    lines = Path(file).read_text().splitlines()
    return f"{file}:{max(number for number, own in enumerate(lines, 1) if words in own)}"


def problems(report):
    return " | ".join(note.message for note in report.coverage.notes if note.level != "info")
