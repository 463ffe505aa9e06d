import pytest

from rxlucid.api import translator as api


@pytest.fixture(scope="session")
def shipped():
    return api.load()


@pytest.fixture(scope="session")
def pairs():
    return list(api.generate(400, "retail", seed=1))
