import pytest

from tests.support.cluster import started

MUTATING = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with started(tmp_path_factory, flags=MUTATING) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    running_cluster.clear()
    return running_cluster
