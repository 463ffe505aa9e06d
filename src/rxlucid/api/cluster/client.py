"""The client's side of a Dask cluster: connecting, checking the workers, and keeping them fed."""

import ipaddress
import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import chain, count, islice
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from distributed import Client, Future, KilledWorker, wait

from rxlucid.api.cluster import Outcome, Part, worker
from rxlucid.api.cluster.installation import INSTALL_THE_SAME, Installation
from rxlucid.core.errors import InputError

SECONDS_TO_CONNECT = 4
SECONDS_FOR_FIRST_WORKER = 4
SECONDS_WITHOUT_WORKERS = 30  # In a run: time enough for a lost worker to be started again.
SECONDS_TO_FETCH = 60
TASKS_A_WORKER = 3  # One runs, one waits for it, and one is on its way back.
BYTES_IN_FLIGHT = 512 * 2**20  # The scheduler keeps each part until it is done.
_WORKER_MODULE = worker.__name__

InFlight = dict["Future[Any]", int]  # The tasks in the order sent, with their sizes.


@contextmanager
def connected(scheduler: "str | Client") -> Iterator["Cluster"]:
    """An address is connected to and left again. A caller's own client stays open."""
    with ExitStack() as stack:
        if isinstance(scheduler, Client):
            cluster = Cluster(scheduler)
        else:
            log = logging.getLogger("distributed.client")  # It prints a traceback for a lost scheduler.
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            cluster = Cluster(stack.enter_context(_connect(scheduler)))
        try:
            cluster.check_workers()
            yield cluster
        finally:
            cluster.close_jobs()


class _TidyClient(Client):
    def start(self, **options: Any) -> None:
        """One that fails to start would otherwise hold up Python's exit."""
        try:
            super().start(**options)  # type: ignore[no-untyped-call]
        except BaseException:
            self.close()
            raise


def _connect(address: str) -> Client:
    fix = "Give a running scheduler's address, such as tcp://127.0.0.1:8786."
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster of its own.
        raise InputError(f"the scheduler is {address!r:.60}", fix=fix)
    try:
        return _TidyClient(address.strip(), timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        why = " ".join(str(error.__cause__ or error).split(">: ")[-1].split())[:200] or "no answer"
        if address.startswith("tls:"):
            fix = "Check the address, and the certificates in Dask's configuration."
        raise InputError(f"the scheduler at {address} cannot be reached ({why})", fix=fix) from None


def _remote(name: str) -> Callable[..., Any]:
    """A function of the worker module, in a form that a machine without rxlucid can unpack.

    Where Dask cannot unpack a task, it logs the task's bytes.
    """

    def rxlucid(*arguments: Any) -> Any:
        from importlib import import_module

        return getattr(import_module(_WORKER_MODULE), name)(*arguments)

    return rxlucid


def _sealed(value: object) -> BytesIO:
    try:
        return BytesIO(pickle.dumps(value))
    except RecursionError:
        raise InputError("a record is nested too deeply to send", fix="Leave its nested keys out.") from None


def is_private(address: str) -> bool:
    """Whether what is sent there is encrypted or stays on this machine."""
    place = urlsplit(address)
    if place.scheme in ("tls", "wss", "inproc", "gateway") or place.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(place.hostname or "").is_loopback
    except ValueError:
        return False


class Cluster:
    def __init__(self, client: Client) -> None:
        if client.scheduler is None:
            raise InputError("the Dask client is closed", fix="Give an open one, or its scheduler's address.")
        self.client, self.address = client, str(client.scheduler.address)
        self.installation = worker.installation()
        self._tokens: list[str] = []
        self._size, self._counted_at = 1, 0.0
        self._empty_since: float | None = None

    def check_workers(self) -> None:
        """Refuse a cluster that could answer otherwise than this machine, before anything is sent to it."""
        with self._failures_explained():
            try:
                self.client.wait_for_workers(1, timeout=SECONDS_FOR_FIRST_WORKER)
            except TimeoutError:
                raise self._error("has no workers", f"Start one with: dask worker {self.address}") from None
            found = self.client.run(_remote("installation"), on_error="return")
        for address, theirs in sorted(found.items()):
            if not isinstance(theirs, OSError):  # That one has just left.
                self._require_same(f"the worker {address}", theirs)
        if not all(map(is_private, [self.address, *found])):
            warnings.warn("patient data goes to this cluster unencrypted; use tls://", stacklevel=2)

    def _require_same(self, who: str, theirs: dict[str, Any] | BaseException) -> None:
        if isinstance(theirs, InputError):
            raise InputError(f"{who}: {theirs}")
        if isinstance(theirs, BaseException):
            raise InputError(f"{who} cannot run this rxlucid ({theirs!s:.200})", fix=INSTALL_THE_SAME)
        if difference := Installation(**theirs).difference(Installation(**self.installation)):
            raise InputError(f"{who} {difference[0]}", fix=difference[1])

    def map(
        self, job: Callable[[Part], Outcome], parts: Iterable[Part], *, in_order: bool = True
    ) -> Iterator[Outcome]:
        token, numbers, unread = uuid4().hex, count(), iter(parts)
        self._tokens.append(token)
        with self._failures_explained():
            # As a task's result, and not scattered, the job outlives the worker that first holds it.
            shared = self.client.submit(lambda sealed: sealed, _sealed(job), key=f"rxlucid_job-{token}")
        in_flight: InFlight = {}
        reading_error = None
        while True:
            try:
                while self._has_room(in_flight) and (read := list(islice(unread, 1))):
                    part = _sealed(read.pop())
                    in_flight[self._submit(token, next(numbers), shared, part)] = len(part.getvalue())
            except InputError as error:  # One process would first have finished the parts before it.
                reading_error, unread = error, iter(())
            if not in_flight:
                break
            with self._failures_explained():
                reply = self._next_reply(in_flight, in_order)
            for message, category in reply.warned:
                warnings.warn(message, category, stacklevel=2)
            if reply.error:
                raise reply.error
            yield reply.outcome
        if reading_error:
            raise reading_error

    def chained(self, job: Callable[[Part], Iterable[Outcome]], parts: Iterable[Part]) -> Iterator[Outcome]:
        return chain.from_iterable(self.map(partial(worker.listed, job), parts))

    def _submit(self, token: str, number: int, job: "Future[Any]", part: BytesIO) -> "Future[Any]":
        arguments = (token, job, part, self.installation)
        with self._failures_explained():
            return self.client.submit(
                _remote("run_task"), *arguments, key=(f"rxlucid-{token}", number), priority=-number
            )

    def _next_reply(self, in_flight: InFlight, in_order: bool) -> worker.Reply:
        """Take a task off the list when it is done. Dask runs again what a lost worker held."""
        while True:
            awaited = list(islice(in_flight, 1 if in_order else None))
            try:
                with self.client.as_current():
                    wait(awaited, timeout=1, return_when="FIRST_COMPLETED")
                done = next((one for one in awaited if one.done()), awaited[0])
                answer = done.result(timeout=SECONDS_TO_FETCH)
            except TimeoutError:
                self._count_workers()
                continue
            except (ImportError, InputError) as error:
                answer = error
            if not isinstance(answer, bytes):
                self._require_same("a worker that joined or changed during the run", answer)
            del in_flight[done]
            reply: worker.Reply = pickle.loads(answer)
            return reply

    def _has_room(self, in_flight: InFlight) -> bool:
        if time.monotonic() - self._counted_at > 1:
            with self._failures_explained():
                self._count_workers()
        return len(in_flight) < TASKS_A_WORKER * self._size and sum(in_flight.values()) < BYTES_IN_FLIGHT

    def _count_workers(self) -> None:
        size, self._counted_at = len(self.client.nthreads()), time.monotonic()
        if size:
            self._size, self._empty_since = size, None
        elif self._empty_since is None:
            self._empty_since = self._counted_at
        elif self._counted_at - self._empty_since > SECONDS_WITHOUT_WORKERS:
            raise self._error("has lost all its workers", "Start them, and run this again.")

    def close_jobs(self) -> None:
        """Free the workers' copies of the model and the patients."""
        with suppress(InputError), self._failures_explained():
            for token in self._tokens:
                self.client.run(_remote("close_job"), token, on_error="ignore")

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        lost = self._error("was lost during the run", "Start it, and run this again.")
        if self.client.status != "running":
            raise lost
        try:
            yield
        except KilledWorker:
            raise self._error("lost each worker that took one task", "Do they have memory enough?") from None
        except (OSError, CancelledError):
            raise lost from None

    def _error(self, cause: str, fix: str) -> InputError:
        return InputError(f"the cluster at {self.address} {cause}", fix=fix)
