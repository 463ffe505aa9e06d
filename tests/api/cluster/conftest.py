from contextlib import closing

import pytest

from tests.api.cluster.processes import Processes


@pytest.fixture(scope="session")
def _processes(tmp_path_factory, no_site_tables):
    with closing(Processes(tmp_path_factory.mktemp("cluster"))) as processes:
        yield processes


@pytest.fixture
def cluster(_processes):
    """Two workers."""
    return _processes.keep(2)


@pytest.fixture
def empty_cluster(tmp_path_factory):
    with closing(Processes(tmp_path_factory.mktemp("empty"))) as processes:
        yield processes
