"""What every request passes first: host, origin, credentials and size. Failures leave through here too."""

import asyncio
import hmac
import logging
import time
import traceback
from codecs import BOM_UTF8
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rxlucid.core.errors import InputError
from rxlucid.service import limits
from rxlucid.service.messages import RefusalError, refusal
from rxlucid.service.settings import Settings, is_loopback
from rxlucid.service.trust import Trust, read_issuers

OPEN_PATHS = frozenset({"/", "/docs", "/openapi.json", "/health"})  # With /static/: no data, and no model.
_POLICY = b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
]
_TOO_LARGE = f"the body is over {limits.BODY_BYTES >> 20} MB. Send less, or use the command line."

log = logging.getLogger("rxlucid.service")


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._trust = Trust(read_issuers(settings.trust), settings.scratch) if settings.trust else None
        self._is_our_host = lru_cache(64)(self._names_us)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, start = 0, time.perf_counter()

        async def send_guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], message["headers"] + _HEADERS
            await send(message)

        try:
            await self._admit(scope)
            await self._app(scope, receive, send_guarded)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = _answer_to(error)
            if not status:
                await response(scope, receive, send_guarded)
        if self._settings.access_log:
            # The route's pattern, since the path and query as sent could name a patient.
            route = getattr(scope.get("route"), "path", "-")
            log.info("%s %s %d %.0f ms", scope["method"], route, status, 1000 * (time.perf_counter() - start))
        return None

    async def _admit(self, scope: Scope) -> None:
        headers, path = dict(scope["headers"]), scope["path"]
        host = headers.get(b"host", b"").decode("latin-1")
        if not self._is_our_host(host):
            raise RefusalError(421, "the Host header does not name this service. Set --public-url.")
        if b"origin" in headers and not self._is_allowed_origin(headers[b"origin"].decode("latin-1"), host):
            raise RefusalError(403, "pages of this origin may not call the service. Add --allow-origin.")
        if self._settings.needs_credentials and not (path in OPEN_PATHS or path.startswith("/static/")):
            base = self._settings.public_url or f"{scope['scheme']}://{host}"
            if not await self._is_known_caller(headers.get(b"authorization", b""), base + path):
                raise RefusalError(401, "unauthorized", {"WWW-Authenticate": "Bearer"})
        if int(headers.get(b"content-length", 0)) > limits.BODY_BYTES:
            raise RefusalError(413, _TOO_LARGE)

    def _names_us(self, header: str) -> bool:
        """Another name that resolves to us would let that site's pages read our answers."""
        settings = self._settings
        if not (is_loopback(settings.host) or settings.public_url):
            return True  # Our names are not known, and credentials are required.
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) or name in (settings.host.lower(), settings.public_host)

    def _is_allowed_origin(self, origin: str, host: str) -> bool:
        is_public = f"{self._settings.public_url}/".startswith(f"{origin}/")
        return origin.partition("://")[2] == host or is_public or origin in self._settings.origins

    async def _is_known_caller(self, authorization: bytes, endpoint: str) -> bool:
        scheme, _, given = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            return False
        if self._settings.token and hmac.compare_digest(given, self._settings.token.encode()):
            return True
        trust = self._trust
        return trust is not None and await asyncio.to_thread(trust.admits, given.decode("latin-1"), endpoint)


def _answer_to(error: Exception) -> Response:
    if isinstance(error, RefusalError):
        return refusal(error.status, str(error), error.headers)
    if isinstance(error, InputError):
        return refusal(422, str(error))
    # An error's message may quote the record, so only its type and place are logged.
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return refusal(500, "the service failed, and nothing was checked. Its log shows where.")


async def body_of(request: Request) -> bytes:
    """The whole body, also where no length was declared."""
    chunks, size, has_more = [], 0, True
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            while has_more:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunks.append(message.get("body", b""))
                has_more = message.get("more_body", False)
                if (size := size + len(chunks[-1])) > limits.BODY_BYTES:
                    raise RefusalError(413, _TOO_LARGE)
    except TimeoutError:
        cause = f"the body took over {limits.BODY_SECONDS} seconds to arrive"
        raise RefusalError(408, cause, {"Connection": "close"}) from None
    return b"".join(chunks).removeprefix(BOM_UTF8)
