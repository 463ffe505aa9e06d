from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import rxlucid
from rxlucid.service.app import create_app
from rxlucid.service.settings import Settings
from tests.service.servers import MockServer, running


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service") / "model"
    rxlucid.train(rxlucid.simulate(4000), folder, threads=1)
    return folder


@pytest.fixture(scope="session")
def recommender(model_folder):
    return rxlucid.load(model_folder)


@pytest.fixture(scope="session")
def as_if_real(model_folder):
    """The same model without its simulated mark, which stands in for a site's own."""
    recommender = rxlucid.load(model_folder)
    recommender.card.simulated = False
    return recommender


@pytest.fixture(scope="session")
def client_with(recommender):
    with ExitStack() as clients:

        def start(served=recommender, **settings):
            app = create_app(Settings(**settings), served)
            return clients.enter_context(TestClient(app, base_url="http://localhost"))

        yield start


@pytest.fixture(scope="session")
def client(client_with):
    return client_with()


@pytest.fixture(scope="session")
def server(model_folder):
    """The real command."""
    with running("--model", model_folder) as started:
        yield started


@pytest.fixture(scope="session")
def two_mocks():
    with MockServer() as one, MockServer() as other:
        yield one, other


@pytest.fixture
def mock(two_mocks):
    return two_mocks[0].cleared()


@pytest.fixture
def stranger(two_mocks):
    """A server that the service was never told of."""
    return two_mocks[1].cleared()
