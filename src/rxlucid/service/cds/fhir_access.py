"""Reading from the FHIR server that a call names, if it is one that was configured."""

import ssl
from functools import cache
from typing import Any
from urllib.parse import unquote

import httpx2
from pydantic_core import from_json

from rxlucid.service.cds.calls import Call

MOST_BYTES = 64 * 2**20  # For one call, over all of its requests.
MOST_REDIRECTS = 3


class UnreadError(Exception):
    """Why some data could not be had, in words for a card."""


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


def is_under(url: httpx2.URL, base: httpx2.URL) -> bool:
    steps, base_steps = (unquote(one.path).replace("\\", "/").rstrip("/").split("/") for one in (url, base))
    return (
        (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)
        and not url.userinfo
        and steps[: len(base_steps)] == base_steps
        and not any(step.startswith("..") for step in steps)
    )


class FhirAccess:
    """For one call only, so that no token or cookie outlives it. It never leaves the call's own server."""

    def __init__(self, call: Call, configured: list[str]) -> None:
        named = (call.fhirServer or "").rstrip("/")
        self._base = httpx2.URL(f"{named}/") if named in configured else None
        self._why_not = (
            "the call's FHIR server is not configured here" if named else "the call names no FHIR server"
        )
        self._headers = {"Accept": "application/fhir+json"}
        if call.fhirAuthorization:
            self._headers["Authorization"] = f"Bearer {call.fhirAuthorization.access_token}"
        self._client: httpx2.AsyncClient | None = None
        self._bytes = 0

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    async def get(self, address: str) -> dict[str, Any]:
        """The resource at a relative or absolute address."""
        if self._base is None:
            raise UnreadError(self._why_not)
        self._client = self._client or httpx2.AsyncClient(
            headers=self._headers, verify=_certificates(), trust_env=False
        )
        try:
            url = self._base.join(address)
            for _ in range(MOST_REDIRECTS + 1):
                if not is_under(url, self._base):
                    raise UnreadError("a link leads away from the configured FHIR server")
                async with self._client.stream("GET", url) as response:
                    if not response.has_redirect_location:
                        return await self._resource(response)
                    url = url.join(response.headers["location"])
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError):
            raise UnreadError("the FHIR server gave no answer that could be read") from None
        raise UnreadError("the FHIR server redirects too often")

    async def _resource(self, response: httpx2.Response) -> dict[str, Any]:
        if response.status_code != 200:
            raise UnreadError(f"the FHIR server answered {response.status_code}")
        content = bytearray()
        async for chunk in response.aiter_bytes():
            content += chunk
            self._bytes += len(chunk)
            if self._bytes > MOST_BYTES:
                raise UnreadError(f"the record is over {MOST_BYTES >> 20} MB")
        if not isinstance(resource := from_json(content), dict):
            raise UnreadError("the FHIR server sent no resource")
        return resource
