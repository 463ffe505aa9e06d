"""recommend, check and sig over HTTP, for one or for many."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field, JsonValue
from pydantic_core import to_json

from rxlucid.api.sig import Result
from rxlucid.api.sig_files import json_line
from rxlucid.core.errors import InputError
from rxlucid.directions.orders import order_from
from rxlucid.drugs.alerts import CheckResult
from rxlucid.recommend.results import Recommendation
from rxlucid.records.patient import MAX_TEXT_LENGTH, Patient, parse_patient
from rxlucid.service import limits
from rxlucid.service.engine import Engine, Explaining, Screening, drugs_to_screen, limit_patients
from rxlucid.service.gathering import may_share_a_call
from rxlucid.service.guard import body_of
from rxlucid.service.lanes import SMALL_BYTES
from rxlucid.service.messages import Closed, Items, Shape, json_response, parse
from rxlucid.service.openapi import REFUSALS, takes

JSON = "application/json"
_LONGEST_SHARED_LIST = 60  # A patient with more drugs to screen would hold up the others of a call.
_Name = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
_PATIENT = {
    "patient_id": "p1",
    "allergies": ["penicillin"],
    "visits": [{"date": "2026-03-01", "age": 67, "diagnoses": ["E11.9", "I10"]}],
}
_DRUG_LIST = {"medications": ["Coumadin 5 mg", "ibuprofen"], "allergies": ["penicillin"]}
DIRECTION = {"text": "1-2 tabs po q4-6h prn pain, max 8/day", "drug": "acetaminophen 500 mg tablet"}


class DrugList(Closed):
    medications: Items[_Name] = Field(description="Names, order strings or codes.")
    allergies: Items[_Name] | None = Field(None, description="Left out means unknown, and [] means none.")


class Direction(Closed):
    """A line of a .jsonl file of directions, or a FHIR Dosage or medication resource."""

    model_config = ConfigDict(extra="allow")

    text: str = ""
    drug: str | None = None
    quantity: float | str | None = None
    locale: str | None = Field(None, description="us or uk.")
    typed: str | None = Field(None, description="A label that someone typed, to verify.")
    weight: float | None = Field(None, description="In kg.")


class Labelling(Closed):
    schedule: bool = Field(default=False, description="Add the doses at morning, noon, evening and bedtime.")
    fhir: bool = Field(default=False, description="Answer with FHIR R4 `dosageInstruction`.")


class FhirDirection(Closed):
    source: str
    status: str
    problems: list[dict[str, str]]
    dosageInstruction: list[dict[str, Any]]
    input: dict[str, Any] | None = None


def options_of(request: Request, shape: type[Shape]) -> Shape:
    options: Shape = _options(shape, request.scope["query_string"])  # type: ignore[arg-type]
    return options


@lru_cache(256)
def _options(shape: Any, query: bytes) -> Any:
    return parse(shape, dict(parse_qsl(query.decode("latin-1"))))


async def in_lane(engine: Engine, request: Request, work: Callable[[bytes], Response]) -> Response:
    body = await body_of(request)
    return await engine.lanes.for_body(body).run(partial(work, body))


def result_json(write: Callable[[], bytes]) -> bytes:
    """For a result that echoes what the caller sent."""
    try:
        return write()
    except orjson.JSONEncodeError as error:
        raise InputError(f"a value cannot be written back as JSON ({error})") from None


def rest_routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=REFUSALS)
    _add_recommend(router, engine)
    _add_check(router, engine)
    _add_sig(router, engine)
    return router


def _add_recommend(router: APIRouter, engine: Engine) -> None:
    def headers(ignored_keys: set[str]) -> dict[str, str]:
        marks = {"rxlucid-simulated": "true"} if engine.is_simulated else {}
        if ignored_keys:
            marks["rxlucid-ignored-keys"] = ",".join(quote(key[:40]) for key in sorted(ignored_keys)[:20])
        return marks

    @router.post(
        "/recommend",
        tags=["Recommend"],
        response_model=Recommendation,
        openapi_extra=takes(Patient, _PATIENT, Explaining),
    )
    async def recommend(request: Request) -> Response:
        """Drugs for one patient's last visit, with reasons and the safety check.

        The header `rxlucid-simulated` marks a model that was trained on simulated patients, and
        `rxlucid-ignored-keys` lists keys of the record that mean nothing here.
        """
        options, body, ignored = options_of(request, Explaining), await body_of(request), set[str]()
        lane, read = engine.lanes.for_body(body), partial(parse_patient, body, ignored)
        is_small = len(body) <= SMALL_BYTES
        patient = read() if is_small else await lane.run(read)
        if is_small and _is_light(patient) and may_share_a_call(patient):
            content = await engine.gatherer.answer(patient, options)
        else:
            limit_patients([patient])
            (content,) = await lane.run(partial(engine.answer_apart, options, [patient]))
        return Response(content, 200, headers(ignored), JSON)

    @router.post(
        "/recommend/batch",
        tags=["Recommend"],
        response_model=list[Recommendation],
        openapi_extra=takes(list[Patient], [_PATIENT], Explaining),
    )
    async def recommend_batch(request: Request) -> Response:
        """An array of patients, read as one file would be. The answers are in the same order."""
        options, ignored = options_of(request, Explaining), set[str]()

        def read(number: int, record: JsonValue) -> Patient:
            try:
                return parse_patient(to_json(record), ignored)
            except InputError as error:
                raise InputError(f"record {number}: {error.cause}", fix=error.fix) from None

        def work(body: bytes) -> Response:
            records = parse(list[Any], body)
            limits.at_most(limits.PATIENTS, len(records), "patients")
            patients = [read(*numbered) for numbered in enumerate(records, start=1)]
            limit_patients(patients)
            content = engine.json_array(patients, options) if patients else b"[]"
            return Response(content, 200, headers(ignored), JSON)

        return await in_lane(engine, request, work)


def _is_light(patient: Patient) -> bool:
    longest = max(len(patient["visits"]), len(patient.get("allergies") or ()), drugs_to_screen(patient))
    return longest <= _LONGEST_SHARED_LIST


def _add_check(router: APIRouter, engine: Engine) -> None:
    def checked(request: Request, lists: list[DrugList]) -> list[CheckResult]:
        screen = engine.screen(options_of(request, Screening).min_severity)
        limits.at_most(limits.PATIENTS, len(lists), "lists")
        limits.limit_pairs(len(one.medications) + len(one.allergies or ()) for one in lists)
        return [screen.check(one.medications, one.allergies) for one in lists]

    @router.post(
        "/check",
        tags=["Check"],
        response_model=CheckResult,
        openapi_extra=takes(DrugList, _DRUG_LIST, Screening),
    )
    async def check(request: Request) -> Response:
        """Interactions, allergies and duplicates in one list of drugs."""
        return await in_lane(
            engine, request, lambda body: json_response(checked(request, [parse(DrugList, body)])[0])
        )

    @router.post(
        "/check/batch",
        tags=["Check"],
        response_model=list[CheckResult],
        openapi_extra=takes(list[DrugList], [_DRUG_LIST], Screening),
    )
    async def check_batch(request: Request) -> Response:
        """An array of lists. The results are in the same order."""
        return await in_lane(
            engine, request, lambda body: json_response(checked(request, parse(Items[DrugList], body)))
        )


def _add_sig(router: APIRouter, engine: Engine) -> None:
    def labelled(records: list[Any], options: Labelling) -> bytes:
        found = engine.read_all((order_from(record, {}) for record in records), options.schedule)
        return b",".join(result_json(partial(json_line, *one, options.fhir)).rstrip() for one in found)

    @router.post(
        "/sig",
        tags=["Directions"],
        response_model=Result | FhirDirection,
        openapi_extra=takes(Direction, DIRECTION, Labelling),
    )
    async def sig(request: Request) -> Response:
        """One direction as a structured dose and a plain label. Keys beside `text` come back in `input`."""
        options = options_of(request, Labelling)
        return await in_lane(
            engine,
            request,
            lambda body: Response(labelled([parse(dict[str, Any], body)], options), media_type=JSON),
        )

    @router.post(
        "/sig/batch",
        tags=["Directions"],
        response_model=list[Result | FhirDirection],
        openapi_extra=takes(list[Direction | str], [DIRECTION, "2 puffs bid"], Labelling),
    )
    async def sig_batch(request: Request) -> Response:
        """An array of directions. Each gets a result, and one that cannot be read gets `review`."""
        options = options_of(request, Labelling)

        def work(body: bytes) -> Response:
            records = parse(list[Any], body)
            limits.at_most(limits.DIRECTIONS, len(records), "directions")
            return Response(b"[%b]" % labelled(records, options), media_type=JSON)

        return await in_lane(engine, request, work)
