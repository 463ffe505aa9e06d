"""Answering concurrent requests with one call, which costs little more for thirty patients than for one."""

import asyncio
import re
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from rxlucid.records.patient import Patient
from rxlucid.service.lanes import Lane

MOST_AT_ONCE = 128
LONGEST_LINGER_SECONDS = 0.02
_UNAMBIGUOUS_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d(T[\d:.Z+-]+)?", re.ASCII)

Options = TypeVar("Options", bound=Hashable)


def may_share_a_call(patient: Patient) -> bool:
    """The reader works out day-first or month-first, and names for codes, from all the records of a call."""
    dates = (visit.get("date") for visit in patient["visits"])
    return not patient.get("code_names") and all(
        date is None or _UNAMBIGUOUS_DATE.fullmatch(date) for date in dates
    )


class _Waiting(NamedTuple):
    patient: Patient
    answer: "asyncio.Future[bytes]"


class Gatherer(Generic[Options]):
    def __init__(self, work: Callable[[Options, Sequence[Patient]], list[bytes]], lane: Lane) -> None:
        self._work, self._lane = work, lane
        self._waiting: dict[Options, list[_Waiting]] = {}
        self._count = self._expected = 0
        self._linger = 0.0
        self._all_here = asyncio.Event()
        self._runner: asyncio.Task[None] | None = None

    def answer(self, patient: Patient, options: Options) -> "asyncio.Future[bytes]":
        future = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(options, []).append(_Waiting(patient, future))
        self._count += 1
        if self._count >= self._expected:
            self._all_here.set()
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run())
        return future

    async def _run(self) -> None:
        while self._waiting:
            # The callers of the last round tend to come straight back. A lone caller never waits.
            if self._count < self._expected:
                self._all_here.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._all_here.wait(), self._linger)
            began = time.perf_counter()
            groups, taken = self._waiting, self._count
            self._waiting, self._count = {}, 0
            for options, group in groups.items():
                for start in range(0, len(group), MOST_AT_ONCE):
                    await self._settle(options, group[start : start + MOST_AT_ONCE])
            # Waiting for stragglers pays for as long as a call of their own would take.
            self._linger = min(time.perf_counter() - began, LONGEST_LINGER_SECONDS)
            self._expected = min(taken + self._count, MOST_AT_ONCE)

    async def _settle(self, options: Options, group: list[_Waiting]) -> None:
        """A group that fails is halved until the record at fault stands alone."""
        try:
            answers = await self._lane.run(partial(self._work, options, [one.patient for one in group]))
        except Exception as error:
            if len(group) > 1:
                await self._settle(options, group[: len(group) // 2])
                await self._settle(options, group[len(group) // 2 :])
            elif not group[0].answer.done():
                group[0].answer.set_exception(error)
            return
        for one, answer in zip(group, answers, strict=True):
            if not one.answer.done():
                one.answer.set_result(answer)
