import logging
import time
from uuid import uuid4

import jwt
import orjson
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from rxlucid import InputError
from rxlucid.drugs.screen import Screen
from rxlucid.service import limits
from rxlucid.service.settings import Settings
from rxlucid.service.trust import Trust, read_issuers
from tests.service.fhir import draft, signing

TOKEN = "a-token-of-some-length"
LIST = {"medications": ["aspirin"]}
ISSUER, BASE = "https://ehr.example", "https://cds.example/rx"
KEYS = {"ES384": ec.generate_private_key(ec.SECP384R1()), "RS384": rsa.generate_private_key(65537, 2048)}
JWKS = {
    "keys": [
        jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True) | {"kid": name, "alg": name}
        for name, key in KEYS.items()
    ]
}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"host": "0.0.0.0"}, "RXLUCID_TOKEN"),
        ({"host": ""}, "RXLUCID_TOKEN"),
        ({"public_url": BASE}, "RXLUCID_TOKEN"),
        ({"token": ""}, "16 or more"),
        ({"host": "0.0.0.0", "trust": "issuers.json"}, "--public-url"),
        ({"origins": ["*"]}, "--allow-origin"),
        ({"fhir_servers": ["http://ehr.example/fhir"]}, "https"),
    ],
)
def test_unsafe_settings_are_refused(settings, named):
    with pytest.raises(InputError, match=named):
        Settings(**settings).checked()


@pytest.mark.parametrize(
    ("host", "status"),
    [("127.0.0.1:8000", 200), ("[::1]:8000", 200), ("localhost.other.example", 421), ("[", 421), ("", 421)],
)
def test_the_host_header_is_checked(client, host, status):
    assert client.get("/health", headers={"Host": host}).status_code == status


def test_other_origins_are_refused_unless_named(client, client_with):
    def ask(served, origin, method="POST", **headers):
        return served.request(method, "/v1/check", json=LIST, headers={"Origin": origin} | headers)

    assert [ask(client, one).status_code for one in ("http://localhost", ISSUER, "null")] == [200, 403, 403]
    named = client_with(origins=["https://EHR.example/"], token=TOKEN)
    wishes = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    responses = [
        ask(named, ISSUER, "OPTIONS", **wishes),
        ask(named, ISSUER),
        ask(named, ISSUER, Authorization=f"Bearer {TOKEN}"),
    ]
    assert [one.status_code for one in responses] == [200, 401, 200]
    assert {one.headers["access-control-allow-origin"] for one in responses} == {ISSUER}
    assert (
        "access-control-allow-origin" not in ask(named, "https://other.example", "OPTIONS", **wishes).headers
    )


def test_a_token_guards_every_operation_but_health(client_with):
    client = client_with(host="0.0.0.0", token=TOKEN)
    paths = client.get("/openapi.json").json()["paths"]
    assert client.get("/health").status_code == client.get("/static/main.js").status_code == 200
    del paths["/health"]
    for path, methods in paths.items():
        ((method, operation),) = methods.items()
        assert operation["security"] == [{"bearer": []}]
        for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}):
            assert client.request(method, path, headers=headers).status_code == 401
        assert client.request(method, path, headers={"Authorization": f"bearer {TOKEN}"}).status_code != 401


def signed(path="/cds-services", algorithm="ES384", key=None, header=None, **changed):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": BASE + path, "exp": now + 300, "iat": now, "jti": str(uuid4())} | changed
    kept = {name: value for name, value in claims.items() if value is not None}
    headers = {"kid": algorithm if algorithm in KEYS else "ES384"} | (header or {})
    return jwt.encode(kept, key or KEYS.get(algorithm), algorithm, headers)


def issuers_file(folder, **source):
    (folder / "issuers.json").write_bytes(orjson.dumps([{"iss": ISSUER} | source]))
    return folder / "issuers.json"


@pytest.fixture(scope="module")
def trusting(client_with, tmp_path_factory):
    return client_with(trust=issuers_file(tmp_path_factory.mktemp("trust"), jwks=JWKS), public_url=BASE)


def discover(client, token):
    return client.get("/cds-services", headers={"Authorization": f"Bearer {token}"})


def test_a_trusted_jwt_is_good_once_and_for_one_endpoint(trusting):
    for token in (signed(), signed(algorithm="RS384"), signed(aud=["other", f"{BASE}/cds-services"])):
        assert [discover(trusting, token).status_code for _ in range(2)] == [200, 401]
    path = "/cds-services/order-sign"
    for token, status in ((signed(), 401), (signed(path), 200)):
        headers = {"Authorization": f"Bearer {token}", "Host": "cds.example"}
        assert trusting.post(path, json=signing(draft("aspirin")), headers=headers).status_code == status


@pytest.mark.parametrize(
    "fault",
    [
        *({claim: None} for claim in ("iss", "aud", "exp", "iat", "jti")),
        {"iss": "https://other.example"},
        {"aud": BASE},
        {"exp": 1_000_000},
        {"algorithm": "none"},
        {"algorithm": "HS384", "key": "s" * 64},
        {"key": ec.generate_private_key(ec.SECP384R1())},
        {"header": {"kid": "other"}},
        {"header": {"kid": "RS384"}},
        {"header": {"typ": "at+jwt"}},
    ],
)
def test_any_other_jwt_gets_a_bare_401(trusting, fault):
    response = discover(trusting, signed(**fault))
    assert (response.status_code, response.json()) == (401, {"error": "unauthorized"})


def test_only_the_configured_jku_is_fetched_and_workers_share_what_they_saw(tmp_path, mock, stranger):
    mock.pages["/keys"] = stranger.pages["/keys"] = JWKS
    issuers = read_issuers(issuers_file(tmp_path, jku=f"{mock.url}/keys"))
    one, other, endpoint = Trust(issuers, tmp_path), Trust(issuers, tmp_path), f"{BASE}/cds-services"
    assert not one.admits(signed(header={"jku": f"{stranger.url}/keys"}), endpoint)
    token = signed(header={"jku": f"{mock.url}/keys"})
    assert one.admits(token, endpoint) and one.admits(signed(), endpoint)
    assert (len(mock.seen), stranger.seen) == (1, [])
    assert not other.admits(token, endpoint)


@pytest.mark.parametrize("source", [{}, {"jwks": {"keys": []}}, {"jku": "http://ehr.example/keys"}])
def test_a_file_of_issuers_without_safe_keys_is_refused(tmp_path, source):
    with pytest.raises(InputError, match=r"issuers\.json"):
        read_issuers(issuers_file(tmp_path, **source))


def test_a_large_body_is_refused_whether_or_not_its_length_is_declared(client):
    content = b" " * (limits.BODY_BYTES + 1)
    assert [client.post("/v1/check", content=one).status_code for one in (content, iter([content]))] == [
        413
    ] * 2


def test_logs_hold_nothing_of_a_patient_even_on_a_failure(client_with, caplog, monkeypatch):
    def fail(_, drugs, allergies):
        raise KeyError(drugs)

    client = client_with(access_log=True)
    monkeypatch.setattr(Screen, "check", fail)
    with caplog.at_level(logging.INFO, "rxlucid.service"):
        response = client.post("/v1/check", json={"medications": ["Secret"]})
        client.get("/Secret?name=Secret")
    assert response.status_code == 500 and "Secret" not in response.text
    assert response.headers["cache-control"] == "no-store"
    assert "KeyError" in caplog.text and "/v1/check 500" in caplog.text and "Secret" not in caplog.text
