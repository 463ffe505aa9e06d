"""How many connections a worker holds, and what becomes of one too many."""

import asyncio
import sys
from collections import deque
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_CONNECTIONS = 2000  # A worker.
SILENT_SECONDS = 30  # From connecting, or a request's first byte, to the end of its headers.
_WANTED_FILES = 4 * MOST_CONNECTIONS  # Also for refused callers, FHIR servers, tables and uploads.
_REFUSAL_SECONDS = 1  # Closing on a request that is still on its way would lose the answer to a reset.
_WHY = b'{"error":"the service has too many connections. Try again shortly."}'
_REFUSAL = (
    b"HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 2\r\n"
    b"connection: close\r\ncontent-length: %d\r\n\r\n%b" % (len(_WHY), _WHY)
)
_refused: deque[asyncio.Transport] = deque()


def room_for_connections() -> int:
    """Raise the limit of open files, which is often 1,024, and say how many connections it allows."""
    if sys.platform == "win32":
        return MOST_CONNECTIONS
    import resource

    def at_most_wanted(limit: int) -> int:
        return _WANTED_FILES if limit == resource.RLIM_INFINITY else min(limit, _WANTED_FILES)

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = at_most_wanted(soft)
    if files < at_most_wanted(hard):
        with suppress(OSError, ValueError):  # macOS may allow fewer than it says.
            resource.setrlimit(resource.RLIMIT_NOFILE, (at_most_wanted(hard), hard))
            files = at_most_wanted(hard)
    return min(MOST_CONNECTIONS, files // 2)


class Connection(HttpToolsProtocol):
    """It keeps below uvicorn's own limit, at which every caller is refused for as long as any stay silent."""

    _awaits_headers = True
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if self.limit_concurrency and len(self.connections) + 1 >= self.limit_concurrency:
            transport.set_protocol(asyncio.Protocol())  # It drops whatever comes.
            transport.write(_REFUSAL)
            self.loop.call_later(_REFUSAL_SECONDS, transport.close)
            _refused.append(transport)
            if len(_refused) > self.limit_concurrency // 4:  # A flood must not use up the spare files.
                _refused.popleft().close()
            return
        super().connection_made(transport)
        self._mind_deadline()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._mind_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_deadline()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        self._awaits_headers = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._end_deadline()
        super().on_headers_complete()

    def _mind_deadline(self) -> None:
        if self._awaits_headers and not self._deadline:
            self._deadline = self.loop.call_later(SILENT_SECONDS, self.transport.close)

    def _end_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._awaits_headers, self._deadline = False, None
