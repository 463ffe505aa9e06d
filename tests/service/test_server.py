"""The real command: starting, stopping, and keeping requests apart."""

import asyncio
import ipaddress
import json
import resource
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from rxlucid.service import connections, engine, limits
from rxlucid.service.guard import body_of
from rxlucid.service.lanes import Lanes
from rxlucid.service.messages import RefusalError
from tests.service.fhir import bundle, call, draft, order
from tests.service.servers import running

PATIENT = {"patient_id": "Secret", "Secret ward": 1, "visits": [{"diagnoses": ["E03.9"]}]}
TOKEN = "a-token-of-some-length"


def test_it_refuses_to_start_exposed_or_on_a_taken_port(cli, server):
    for options, named in ((["--host", "0.0.0.0"], "RXLUCID_TOKEN"), (["--port", server.port], "--port")):
        finished = cli("serve", *options)
        assert finished.returncode == 2 and named in finished.stderr and "Traceback" not in finished.stderr


def test_the_demos_model_is_trained_once(monkeypatch, tmp_path, recommender):
    trainings = []
    monkeypatch.setattr(engine, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(engine, "train", lambda cohort: trainings.append(len(cohort)) or recommender)
    assert engine.demo_model().card == engine.demo_model().card
    assert trainings == [engine.demo.PATIENTS]


def test_a_stalled_or_broken_caller_holds_up_nobody(server):
    address = ("127.0.0.1", server.port)
    with socket.create_connection(address) as stalled, socket.create_connection(address) as broken:
        stalled.sendall(b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        broken.sendall(b"not http\r\n\r\n")
        assert httpx2.post(f"{server.url}/v1/recommend", json=PATIENT, timeout=20).status_code == 200


def test_the_limit_of_open_files_is_raised_and_a_connection_past_it_is_refused_alone(model_folder):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 200))

    with running("--model", model_folder, prepare=few_files) as server, ExitStack() as held:
        assert "room for 100 connections" in server.log
        first = held.enter_context(httpx2.Client(base_url=server.url, timeout=60))
        assert first.get("/health").status_code == 200
        for _ in range(300):
            held.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        assert first.post("/v1/check", json={"medications": ["warfarin"]}).status_code == 200
        refused = httpx2.post(f"{server.url}/v1/check", json={"medications": []}, timeout=60)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
        assert "too many connections" in refused.json()["error"]


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHo"])
def test_a_connection_that_stays_silent_is_closed(monkeypatch, sent):
    monkeypatch.setattr(connections, "SILENT_SECONDS", 0.05)
    config, state = uvicorn.Config(lambda *_: None, log_config=None), uvicorn.server.ServerState()

    async def wait_for_the_end():
        ours, theirs = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(
            lambda: connections.Connection(config, state, {}), theirs
        )
        reader, writer = await asyncio.open_connection(sock=ours)
        with closing(writer):
            writer.write(sent)
            return await asyncio.wait_for(reader.read(), 20)

    assert asyncio.run(wait_for_the_end()) == b""


def test_large_requests_hold_up_no_small_one(client, monkeypatch):
    entered, released, real = threading.Semaphore(0), threading.Event(), engine.answers

    def answers(orders, *more):
        if (orders := list(orders))[0].text == "slow":
            entered.release()
            released.wait(30)
        return real(orders, *more)

    monkeypatch.setattr(engine, "answers", answers)
    large = ["slow", " " * 40_000]
    with ThreadPoolExecutor(8) as pool:
        held = [pool.submit(client.post, "/v1/sig/batch", json=large) for _ in range(8)]
        assert entered.acquire(timeout=20) and entered.acquire(timeout=20)
        assert client.post("/v1/sig", json={"text": "1 tab bid"}).json()["status"] == "ok"
        assert client.post("/v1/recommend", json=PATIENT).status_code == 200
        assert not any(one.done() for one in held)
        released.set()
    assert {one.result().status_code for one in held} == {200}


def test_pairs_with_the_drugs_of_earlier_visits_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "DRUG_PAIRS", 100)
    patient = {"patient_id": "p", "visits": [{"medications": [f"drug {n}"]} for n in range(20)]}
    engine.limit_patients([patient | {"active_medications": []}])
    with pytest.raises(RefusalError, match="over 100 pairs"):
        engine.limit_patients([patient])


def test_32_large_requests_may_wait_and_one_more_gets_503():
    async def crowd():
        lanes, released = Lanes(), threading.Event()
        lane = lanes.for_body(b" " * 40_000)
        held = [asyncio.create_task(lane.run(released.wait)) for _ in range(2 + 32 + 1)]  # Two are running.
        await asyncio.sleep(0)
        released.set()
        outcomes = await asyncio.gather(*held, return_exceptions=True)
        lanes.close()
        return outcomes

    *answered, refused = asyncio.run(crowd())
    assert answered == [True] * 34 and refused.status == 503


def test_a_body_that_never_ends_is_given_up_on(monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.01)
    with pytest.raises(RefusalError, match="seconds to arrive"):
        asyncio.run(body_of(SimpleNamespace(receive=lambda: asyncio.sleep(10))))


def certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    public = builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem)
    path.write_bytes(public + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return path


@pytest.mark.parametrize("workers", ["1", "2"])
def test_over_https_sigterm_finishes_the_call_in_hand_and_logs_no_secret(
    model_folder, mock, tmp_path, workers
):
    pem = certificate(tmp_path / "service.pem")
    (scratch := tmp_path / "scratch").mkdir()
    options = ["--model", model_folder, "--workers", workers, "--tls-cert", pem, "--fhir-server", mock.base]
    with running(*options, "--access-log", RXLUCID_TOKEN=TOKEN, TMPDIR=str(scratch)) as server:

        def stop_and_then_answer():
            server.process.terminate()
            threading.Event().wait(1)
            return 200, {}, bundle(order("warfarin", subject=None))

        mock.pages["/fhir/MedicationRequest?patient=Secret&status=active,on-hold,unknown"] = (
            stop_and_then_answer
        )
        drafts = bundle(draft("ibuprofen", subject=None))
        request = call("order-sign", {"allergies": None}, mock.base, patientId="Secret", draftOrders=drafts)
        with httpx2.Client(
            base_url=server.url, verify=ssl.create_default_context(cafile=pem), timeout=90
        ) as http:
            assert http.post("/v1/recommend", json=PATIENT).status_code == 401
            http.headers["Authorization"] = f"Bearer {TOKEN}"
            assert http.post("/v1/recommend", json=PATIENT).json()["medications"]
            assert http.post("/v1/patients", content=json.dumps(PATIENT)).status_code == 200
            (card,) = http.post("/cds-services/order-sign", json=request).json()["cards"]
        assert card["summary"] == "Major interaction: ibuprofen and warfarin"
        assert server.process.wait(60) == 0
        log = server.process.stderr.read()
    assert "/cds-services/order-sign 200" in log
    assert not any(word in log for word in ("Secret", "ibuprofen", "fhir-token", TOKEN, "Traceback"))
    assert not list(scratch.glob("rxlucid-*"))
