"""Running work off the event loop, with large requests in a lane of their own."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from polars.exceptions import PanicException

from rxlucid.service.messages import RefusalError

SMALL_BYTES = 32 * 2**10
Done = TypeVar("Done")


class Lane:
    def __init__(self, name: str, threads: int, most_waiting: int) -> None:
        self._pool, self._room = ThreadPoolExecutor(threads, name), threads + most_waiting

    async def run(self, work: Callable[[], Done]) -> Done:
        if not self._room:
            raise RefusalError(503, "the service is busy. Try again shortly.", {"Retry-After": "2"})
        self._room -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        except PanicException as panic:  # It is no Exception, so it would pass every handler.
            raise RuntimeError("Polars panicked") from panic
        finally:
            self._room += 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class Lanes:
    def __init__(self) -> None:
        self.quick = Lane("quick", threads=4, most_waiting=1000)
        self.bulk = Lane("bulk", threads=2, most_waiting=32)
        self.hooks = Lane("hooks", threads=4, most_waiting=200)  # A prescriber waits behind no file.
        self.gathered = Lane("gathered", threads=1, most_waiting=0)

    def for_body(self, body: bytes) -> Lane:
        return self.quick if len(body) <= SMALL_BYTES else self.bulk

    def close(self) -> None:
        for lane in vars(self).values():
            lane.close()
