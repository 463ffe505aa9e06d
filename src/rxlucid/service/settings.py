"""How the service is set up. A setting that would expose patients' data is refused here."""

import ipaddress
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import Severity

SHORTEST_TOKEN = 16


class Settings(BaseModel):
    model: Path | None = None  # None serves the demo's simulated model.
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    token: str | None = Field(default=None, repr=False)
    trust: Path | None = None  # A file of JWT issuers.
    public_url: str | None = None
    origins: list[str] = []
    fhir_servers: list[str] = []
    tls_cert: Path | None = None
    tls_key: Path | None = None
    min_severity: str = "minor"  # Of CDS Hooks cards.
    locale: str = "us"
    access_log: bool = False
    scratch: Path | None = None  # A folder that the workers share.

    @property
    def needs_credentials(self) -> bool:
        return self.token is not None or self.trust is not None

    @property
    def public_host(self) -> str | None:
        return urlsplit(self.public_url).hostname if self.public_url else None

    def checked(self) -> "Settings":
        if self.public_url:
            web_address(self.public_url, "--public-url")
        for name in filter(None, (self.host or "every address", self.public_host)):
            if not (is_loopback(name) or self.needs_credentials):
                raise InputError(
                    f"{name} can be reached from other machines, and nothing says who may call",
                    fix="Set RXLUCID_TOKEN, or give --token-file or --trust.",
                )
        if self.token is not None and not (len(self.token) >= SHORTEST_TOKEN and self.token.isascii()):
            cause = f"the token must be {SHORTEST_TOKEN} or more ASCII characters"
            raise InputError(cause, fix="Make one with `openssl rand -hex 24`.")
        if self.trust and not (self.public_url or is_loopback(self.host)):
            raise InputError("a JWT names the address that it is meant for", fix="Give --public-url.")
        if self.tls_key and not self.tls_cert:
            raise InputError("--tls-key has no certificate", fix="Give --tls-cert.")
        tidied = {
            "public_url": self.public_url and self.public_url.rstrip("/"),
            "origins": list(map(_origin, self.origins)),
            "fhir_servers": [private_address(url, "--fhir-server") for url in self.fhir_servers],
            "min_severity": Severity.named(self.min_severity).value,
            "locale": self.locale.strip().lower(),
        }
        return self.model_copy(update=tidied)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def web_address(url: str, what: str) -> str:
    try:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and not (parts.username or parts.fragment)
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https") or "*" in url:
        raise InputError(f"{what} is {url!r}", fix="Give one address, such as https://ehr.example.org.")
    return url.rstrip("/")


def private_address(url: str, what: str) -> str:
    """An address that we call, where nobody on the way may read or change what is sent."""
    parts = urlsplit(web_address(url, what))
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise InputError(f"{what} {url!r} is not encrypted", fix="Use https.")
    return url.rstrip("/")


def _origin(url: str) -> str:
    """As a browser writes it."""
    parts = urlsplit(web_address(url, "--allow-origin").lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"
