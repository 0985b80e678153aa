import os

import pytest

from tools.install import BIN

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session", autouse=True)
def no_real_cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("kube") / "none"))
        patch.setenv("KUBECACHEDIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        patch.setenv("GOGC", "300")  # the servers use more memory, and less of the processor
        for name in (
            "KUBERNETES_SERVICE_HOST",
            "SOURCE_DATE_EPOCH",
            "NO_COLOR",
            "OPA_TOKEN",
            "TAINT_AUDITOR_ENGINE",
            "TAINT_AUDITOR_NOTIFY",
        ):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def stop_shared_planes():
    from tests.support.cluster import shared_planes

    with shared_planes:
        yield


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
