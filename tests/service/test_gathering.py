import asyncio
import threading

import pytest
from polars.exceptions import PanicException

from rxlucid.service.gathering import Gatherer, may_share_a_call
from rxlucid.service.lanes import Lane
from rxlucid.service.messages import RefusalError


def test_requests_share_a_call_by_their_options_and_a_bad_one_fails_alone():
    calls = []

    def work(factor, numbers):
        calls.append(len(numbers))
        if 0 in numbers:
            raise PanicException
        return [factor // number for number in numbers]

    async def ask(requests):
        gatherer = Gatherer(work, Lane("test", 1, 0))
        return await asyncio.gather(*(gatherer.answer(*one) for one in requests), return_exceptions=True)

    assert asyncio.run(ask([(1, 60), (2, 60), (2, 10), (3, 60)])) == [60, 30, 5, 20]
    assert calls == [3, 1]
    first, failed, *rest = asyncio.run(ask([(1, 60), (0, 60), (2, 60), (3, 60)]))
    assert isinstance(failed, RuntimeError) and [first, *rest] == [60, 30, 20]


@pytest.mark.parametrize(
    ("more", "date", "may"),
    [
        ({}, None, True),
        ({}, "2026-01-02T10:00:00", True),
        ({}, "01/02/2026", False),
        ({"code_names": [{"code": "a", "name": "b"}]}, None, False),
    ],
)
def test_a_record_that_could_sway_the_reading_of_others_goes_alone(more, date, may):
    assert may_share_a_call({"visits": [{"date": date}]} | more) == may


def test_a_full_lane_refuses_at_once_and_recovers():
    async def crowd():
        lane, released = Lane("test", 1, 1), threading.Event()
        held = [asyncio.create_task(lane.run(released.wait)) for _ in range(2)]
        await asyncio.sleep(0)
        with pytest.raises(RefusalError, match="busy"):
            await lane.run(int)
        released.set()
        await asyncio.gather(*held)
        return await lane.run(int)

    assert asyncio.run(crowd()) == 0
