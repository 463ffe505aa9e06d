"""What runs on a worker.

Dask logs a failed task's arguments and exception, and either can quote a patient. So arguments arrive as
sealed bytes, and errors and warnings go back as part of the reply.
"""

import pickle
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from io import BytesIO
from typing import Any

from rxlucid.api.cluster.installation import Installation
from rxlucid.core.errors import InputError

MOST_OPEN_JOBS = 4  # A client that is killed never closes its job.

_open_jobs: dict[str, Callable[[Any], Any]] = {}
# Seeds, thread counts and warning filters belong to the process, so two tasks at once would disturb them.
_one_at_a_time = threading.Lock()


@dataclass
class Reply:
    outcome: Any = None
    error: Exception | None = None
    warned: list[tuple[str, type[Warning]]] = field(default_factory=list)


def installation() -> dict[str, Any]:
    return asdict(Installation.here())


def run_task(token: str, job: BytesIO, part: BytesIO, wanted: dict[str, Any]) -> bytes | dict[str, Any]:
    """The sealed Reply; or, with nothing unsealed, this worker's installation if it is not the one wanted."""
    if (own := installation()) != wanted:
        return own
    with _one_at_a_time, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        reply = Reply()
        try:
            reply.outcome = _opened(token, job)(pickle.loads(part.getvalue()))
        except InputError as error:
            error.file = error.file and str(error.file)  # A carried file would travel back with it.
            reply.error = error.with_traceback(None)
        except Exception:
            reply.error = RuntimeError(f"a worker failed:\n{traceback.format_exc()}")
        reply.warned = [(str(one.message), one.category) for one in caught]
        return pickle.dumps(reply)


def listed(job: Callable[[Any], Iterable[Any]], part: Any) -> list[Any]:
    return list(job(part))


def _opened(token: str, job: BytesIO) -> Callable[[Any], Any]:
    opened = _open_jobs.pop(token) if token in _open_jobs else pickle.loads(job.getvalue())
    _open_jobs[token] = opened  # The last one used stands last.
    for oldest in list(_open_jobs)[:-MOST_OPEN_JOBS]:
        close_job(oldest)
    return opened


def close_job(token: str) -> None:
    _open_jobs.pop(token, None)
