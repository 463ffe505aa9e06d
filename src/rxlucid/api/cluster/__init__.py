"""Doing a job on each part of the input, in this process or on a Dask cluster, with the same outcome."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar

from rxlucid.core.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"
Part = TypeVar("Part")
Outcome = TypeVar("Outcome")


class Workers(Protocol):
    def map(
        self, job: Callable[[Part], Outcome], parts: Iterable[Part], *, in_order: bool = True
    ) -> Iterator[Outcome]:
        """As the built-in `map`, errors and warnings included. Only a few parts are read ahead.

        `job` goes to a worker once, so it may hold a model and keep what it works out. A part may be
        done twice, if a worker is lost.
        """

    def chained(self, job: Callable[[Part], Iterable[Outcome]], parts: Iterable[Part]) -> Iterator[Outcome]:
        """As `map`, for a job with many outcomes a part. Only on a cluster are they all held at once."""


class ThisProcess:
    def map(
        self, job: Callable[[Part], Outcome], parts: Iterable[Part], *, in_order: bool = True
    ) -> Iterator[Outcome]:
        return map(job, parts)

    def chained(self, job: Callable[[Part], Iterable[Outcome]], parts: Iterable[Part]) -> Iterator[Outcome]:
        return chain.from_iterable(map(job, parts))


@contextmanager
def workers_at(scheduler: Scheduler) -> Iterator[Workers]:
    """The workers of the scheduler at this address or of this Dask client; for None, this process."""
    if scheduler is None:
        yield ThisProcess()
        return
    try:
        from rxlucid.api.cluster.client import connected
    except ModuleNotFoundError as error:
        if error.name not in ("dask", "distributed"):
            raise
        fix = "Install it with: pip install 'rxlucid[cluster]'"
        raise InputError("a scheduler needs Dask, which is not installed", fix=fix) from None
    with connected(scheduler) as cluster:
        yield cluster
