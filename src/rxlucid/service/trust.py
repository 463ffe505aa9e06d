"""Trusting CDS clients by their signed JWTs."""

import logging
import sqlite3
import threading
import time
from pathlib import Path
from typing import Any

import httpx2
import jwt

from rxlucid.core.errors import InputError
from rxlucid.core.files import open_text
from rxlucid.service.messages import Closed, parse
from rxlucid.service.settings import private_address

ALGORITHMS = [f"{family}{bits}" for family in ("ES", "RS", "PS") for bits in (256, 384, 512)]
CLOCK_SKEW_SECONDS = 30
KEYS_FRESH_SECONDS, KEYS_RETRY_SECONDS = 600, 10
_CLAIMS = ["iss", "aud", "exp", "iat", "jti"]

log = logging.getLogger("rxlucid.service")


class Issuer(Closed):
    iss: str
    jwks: dict[str, Any] | None = None  # Exchanged beforehand.
    jku: str | None = None


def read_issuers(path: Path) -> list[Issuer]:
    with open_text(path) as stream:
        text = stream.read()
    try:
        issuers = parse(list[Issuer], text.encode())
        if not issuers or any((one.jwks is None) == (one.jku is None) for one in issuers):
            raise InputError("an issuer has no one source of keys")
        for one in issuers:
            private_address(one.jku, "jku") if one.jku else jwt.PyJWKSet.from_dict(one.jwks or {})
    except (InputError, jwt.PyJWTError) as error:
        fix = 'Write [{"iss": ..., "jwks": {"keys": [...]}}], or an https "jku" in place of "jwks".'
        raise InputError(getattr(error, "cause", str(error)), file=path, fix=fix) from None
    return issuers


class _Keys:
    """An issuer's keys. Only the configured `jku` is ever fetched, never one that a token names."""

    def __init__(self, issuer: Issuer) -> None:
        self.jku, self._lock, self._fetched = issuer.jku, threading.Lock(), -float("inf")
        self._keys = _by_id(issuer.jwks) if issuer.jwks else {}

    def named(self, kid: str) -> jwt.PyJWK:
        with self._lock:
            age = time.monotonic() - self._fetched
            if self.jku and age > (KEYS_FRESH_SECONDS if kid in self._keys else KEYS_RETRY_SECONDS):
                try:
                    self._keys = _by_id(httpx2.get(self.jku, timeout=3).raise_for_status().json())
                except (httpx2.HTTPError, jwt.PyJWTError, ValueError, AttributeError) as error:
                    log.warning("the keys at %s could not be read (%s)", self.jku, type(error).__name__)
                self._fetched = time.monotonic()
            return self._keys[kid]


def _by_id(jwks: dict[str, Any]) -> dict[str | None, jwt.PyJWK]:
    return {key.key_id: key for key in jwt.PyJWKSet.from_dict(jwks).keys}


class Trust:
    def __init__(self, issuers: list[Issuer], scratch: Path | None) -> None:
        self._keys = {issuer.iss: _Keys(issuer) for issuer in issuers}
        # In a file, so that a token which one worker has seen is refused by the others too.
        store = scratch / "seen-tokens.sqlite" if scratch else ":memory:"
        self._lock, self._seen = threading.Lock(), sqlite3.connect(store, check_same_thread=False)
        self._seen.executescript(
            "PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS seen (iss, jti, exp, PRIMARY KEY (iss, jti));"
            "CREATE INDEX IF NOT EXISTS by_expiry ON seen (exp);"
        )

    def admits(self, token: str, endpoint: str) -> bool:
        """Whether a trusted issuer signed this token for this very endpoint, and it is new."""
        try:
            header = jwt.get_unverified_header(token)
            issuer = jwt.decode(token, options={"verify_signature": False})["iss"]
            keys = self._keys[issuer]
            if header["typ"] != "JWT" or header.get("jku", keys.jku) != keys.jku:
                return False
            claims = jwt.decode(
                token,
                keys.named(header["kid"]).key,
                ALGORITHMS,
                {"require": _CLAIMS},
                audience=endpoint,
                issuer=issuer,
                leeway=CLOCK_SKEW_SECONDS,
            )
        except (jwt.PyJWTError, KeyError, TypeError, ValueError):
            return False
        return self._is_new(issuer, claims["jti"], float(claims["exp"]))

    def _is_new(self, issuer: str, jti: str, expiry: float) -> bool:
        with self._lock, self._seen as seen:
            seen.execute("DELETE FROM seen WHERE exp < ?", (time.time() - 2 * CLOCK_SKEW_SECONDS,))
            added = seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", (issuer, jti, expiry))
            return added.rowcount == 1
