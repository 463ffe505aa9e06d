"""The server's limits at their value and past it, in a real server with capped memory and processor time."""

import io
import json
import resource
import socket
import threading
import zipfile
from contextlib import ExitStack

import httpx2
import pytest
import xlsxwriter

from tests.faults.processes import PATIENCE, Fault, cap
from tests.service.fhir import bundle, call, draft
from tests.service.servers import MockServer, running

MB = 2**20
CONNECTIONS = 2000
ALLERGIES = "/fhir/AllergyIntolerance?patient=p1"


@pytest.fixture(scope="module")
def fhir_server():
    with MockServer() as started:
        yield started


@pytest.fixture(scope="module")
def http(inputs, fhir_server):
    files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files[1], files[1]))  # For both ends of the connections.
    options = ("--model", inputs / "model", "--fhir-server", fhir_server.base)
    with (
        running(*options, POLARS_MAX_THREADS="2", OMP_NUM_THREADS="1") as server,
        httpx2.Client(base_url=server.url, timeout=PATIENCE) as client,
    ):
        client.get("/health")
        cap(server.process.pid, Fault(memory_mb=1500, seconds=60))
        yield client
    resource.setrlimit(resource.RLIMIT_NOFILE, files)


def patient(number=0, visits=1):
    return {"patient_id": number, "visits": [{"diagnoses": ["I10"]}] * visits}


def lists_with(pairs):
    lists = []
    while pairs:
        length = max(one for one in range(501) if one * (one - 1) // 2 <= pairs)
        lists.append({"medications": ["warfarin"], "allergies": ["latex"] * (length - 1)})
        pairs -= length * (length - 1) // 2
    return lists


def workbook(cells=1, unpacked=None):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["sig", "1 tab po bid"])
        sheet.write(-(-cells // 1000) - 1, 999, "stray")
    if unpacked:
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr("xl/media/image1.png", "")
            archive.infolist()[-1].file_size = unpacked - sum(part.file_size for part in archive.infolist())
    return content.getvalue()


# The route, its body for a size, the limit, the status past it, and a part of the refusal.
LIMITS = {
    "body": ("sig", lambda size: b'{"text": "1 tab po bid"}'.ljust(size), 16 * MB, 413, "16 MB"),
    "nesting": (
        "sig",
        lambda size: b'{"text": "x", "x": %b%b}' % (b"[" * size, b"]" * size),
        200,
        422,
        "200",
    ),
    "patients": (
        "recommend/batch",
        lambda size: list(map(patient, range(size))),
        1000,
        413,
        "1,000 patients",
    ),
    "lists": ("check/batch", lambda size: [{"medications": ["advil"]}] * size, 1000, 413, "1,000 lists"),
    "directions": ("sig/batch", lambda size: ["1 tab po bid"] * size, 20_000, 413, "20,000 directions"),
    "visits": ("recommend", lambda size: patient(visits=size), 2000, 413, "2,000 visits"),
    "pairs": ("check/batch", lists_with, 1_000_000, 413, "1,000,000 pairs"),
    "unpacked": ("sig/file?kind=xlsx", lambda size: workbook(unpacked=size), 128 * MB, 413, "128 MB"),
    "cells": ("sig/file?kind=xlsx", workbook, 5_000_000, 413, "5,000,000 cells"),
}


def post(http, route, body):
    return http.post(f"/v1/{route}", content=body if isinstance(body, bytes) else json.dumps(body))


def assert_refused(response, status, words):
    assert response.status_code == status, response.text[:500]
    assert words in response.json()["error"] and len(response.text) < 500


@pytest.mark.parametrize(("route", "body", "limit", "status", "words"), LIMITS.values(), ids=LIMITS)
def test_a_request_at_a_limit_is_answered_and_one_past_it_refused(http, route, body, limit, status, words):
    inside = post(http, route, body(limit))
    assert inside.status_code == 200, inside.text[:500]
    assert_refused(post(http, route, body(limit + 1)), status, words)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("check/batch", lambda: [1] * 5_000_000),
        ("check", lambda: {"medications": [1] * 5_000_000}),
        ("sig/export", lambda: {"format": "csv", "rows": [1] * 5_000_000}),
        ("recommend", lambda: {"patient_id": 1, "visits": [{"diagnoses": [1] * 2500}] * 2000}),
    ],
)
def test_a_body_with_millions_of_mistakes_is_refused(http, route, body):
    assert post(http, route, body()).status_code == 422


def test_connections_past_the_limit_get_503_until_others_close(http):
    def status():
        return httpx2.get(http.base_url.join("/health"), timeout=PATIENCE, trust_env=False).status_code

    with ExitStack() as held:

        def connect(count):
            for _ in range(count):
                held.enter_context(socket.create_connection((http.base_url.host, http.base_url.port)))

        # The request's own connection counts, and the fixture's may still be open.
        connect(CONNECTIONS - 3)
        assert status() == 200
        connect(4)
        assert status() == 503
    assert any(status() == 200 for _ in range(20))


def unread(http, fhir_server):
    """What the cards of a call that must fetch the allergies say."""
    request = call("order-sign", {"medications": None}, fhir_server.base, draftOrders=bundle(draft("advil")))
    return str(http.post("/cds-services/order-sign", json=request).json()["cards"] or "")


def test_a_search_may_have_50_pages(http, fhir_server):
    def pages(count):
        paths = [ALLERGIES, *(f"/fhir/page{number}" for number in range(1, count))]
        onward = [*(fhir_server.url + path for path in paths[1:]), None]
        return {path: bundle(onward=link) for path, link in zip(paths, onward, strict=True)}

    fhir_server.pages = pages(50)
    assert not unread(http, fhir_server)
    fhir_server.pages = pages(51)
    assert "over 50 pages" in unread(http, fhir_server)


def test_a_call_may_fetch_64_mb(http, fhir_server):
    room = 64 * MB - len(json.dumps(bundle(id="")))
    fhir_server.pages = {ALLERGIES: bundle(id="x" * room)}
    assert not unread(http, fhir_server)
    fhir_server.pages = {ALLERGIES: bundle(id="x" * (room + 1))}
    assert "over 64 MB" in unread(http, fhir_server)


def test_a_call_gives_up_fetching_after_4_seconds(http, fhir_server):
    released = threading.Event()
    fhir_server.pages = {ALLERGIES: lambda: released.wait(PATIENCE) and (200, {}, bundle())}
    found = unread(http, fhir_server)
    released.set()
    assert "over 4 seconds" in found
