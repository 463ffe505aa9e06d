"""Starting and stopping the service's processes."""

import gc
import logging
import os
import signal
import socket
import ssl
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.supervisors import Multiprocess

from rxlucid.api.sig import defaults
from rxlucid.core.errors import InputError
from rxlucid.drugs import store
from rxlucid.service.connections import MOST_CONNECTIONS, Connection, room_for_connections
from rxlucid.service.settings import Settings, is_loopback
from rxlucid.service.trust import read_issuers

if TYPE_CHECKING:
    from fastapi import FastAPI

    from rxlucid.api.recommender import Recommender

GRACE_SECONDS = 10
_SETTINGS = "RXLUCID_WORKER_SETTINGS"


def run(settings: Settings, tell: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in hand."""
    settings = settings.checked()
    _check_files(settings)
    if (connections := room_for_connections()) < MOST_CONNECTIONS:
        tell(
            f"The limit of open files leaves room for {connections:,} connections a worker. See `ulimit -Hn`."
        )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Being told to stop is no failure.
    with _listening(settings) as listener, TemporaryDirectory(prefix="rxlucid-") as scratch:
        from rxlucid.service.engine import open_model  # After the checks, since it imports PyTorch.

        settings = settings.model_copy(update={"scratch": Path(scratch)})
        recommender = open_model(settings, tell)
        announce = partial(_announce, settings, recommender, listener.getsockname()[1], tell)
        config = uvicorn.Config(
            partial(_app, settings, recommender) if settings.workers == 1 else f"{__name__}:worker_app",
            factory=True,
            workers=settings.workers,
            lifespan="on",
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            http=Connection,
            limit_concurrency=connections + 1,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=120,  # A worker is silent while it imports PyTorch.
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        if settings.workers > 1:
            os.environ[_SETTINGS] = settings.model_dump_json()
            workers = Multiprocess(config, [listener])  # It takes the signals over.
            announce()
            workers.run()
            return
        server = uvicorn.Server(config)
        # An exception that is raised while uvicorn imports its parts can be lost; a flag cannot.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        announce()
        with suppress(KeyboardInterrupt):
            server.run([listener])


def worker_app() -> "FastAPI":
    from rxlucid.service.engine import open_model

    settings = Settings.model_validate_json(os.environ[_SETTINGS])
    return _app(settings, open_model(settings))


def _app(settings: Settings, recommender: "Recommender") -> "FastAPI":
    from rxlucid.service.app import create_app

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log = logging.getLogger("rxlucid.service")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    warnings.simplefilter("ignore")  # The readers' warnings quote their input.
    # Polars and PyTorch give up the interpreter hundreds of times a call. At the usual 5 ms a turn, getting
    # it back from a thread that reads a large file would take a small request seconds.
    sys.setswitchinterval(0.0002)
    app = create_app(settings, recommender)
    gc.freeze()  # A full collection of what PyTorch has made would stall every request in hand.
    gc.set_threshold(20_000)  # Above what one round of requests holds, all of which is freed without it.
    return app


def _check_files(settings: Settings) -> None:
    defaults(locale=settings.locale)
    store.tables()
    if settings.trust:
        read_issuers(settings.trust)
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key)
        except OSError as error:
            cause = f"cannot be used with its key ({error.strerror})"
            raise InputError(cause, file=settings.tls_cert, fix="Give PEM files.") from None


def _listening(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=MOST_CONNECTIONS)
    except OSError as error:
        cause = f"cannot listen on {settings.host} port {settings.port} ({error.strerror})"
        raise InputError(cause, fix="Choose another --port or --host.") from None


def _announce(settings: Settings, recommender: "Recommender", port: int, tell: Callable[[str], None]) -> None:
    if recommender.card.simulated:
        hooks = "drafts no orders" if settings.model else "offers no recommendations"
        tell(f"The model was trained on simulated patients. Do not use it for care. CDS Hooks {hooks}.")
    if not (
        is_loopback(settings.host) or settings.tls_cert or (settings.public_url or "").startswith("https")
    ):
        tell("Traffic is not encrypted. Give --tls-cert, or put an HTTPS proxy in front.")
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    tell(f"Serving on {'https' if settings.tls_cert else 'http'}://{host}:{port} (Ctrl-C stops it)")
