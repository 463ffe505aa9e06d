import pytest

import rxlucid
from tests.recommend.toy import toy_patients


@pytest.fixture(scope="session")
def lucid():
    return rxlucid.train(toy_patients(900), epochs=12, threads=1)


@pytest.fixture(scope="session")
def premier():
    return rxlucid.train(toy_patients(900), model="premier", epochs=15, batch_size=16, threads=1)


@pytest.fixture(params=["lucid", "premier"])
def recommender(request):
    return request.getfixturevalue(request.param)
