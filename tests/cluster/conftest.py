import pytest

from tests.support.cluster import started


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with started(tmp_path_factory) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    running_cluster.clear()
    return running_cluster
