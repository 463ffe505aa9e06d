"""What the page's Patient view asks for: examples, uploads, code search and a timeline."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field
from pydantic_core import to_json

from rxlucid.api.code_search import CodeSearch, Kind, Match
from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import NOT_SCREENED
from rxlucid.recommend.results import Recommendation
from rxlucid.records.cohort import Cohort
from rxlucid.records.patient import Patient, parse_patient
from rxlucid.records.readers.fhir import read_resources
from rxlucid.records.readers.fhir.elements import listed
from rxlucid.records.readers.fhir.files import documents
from rxlucid.records.readers.patients import read_cohort
from rxlucid.report.recommendations import cases
from rxlucid.service import limits
from rxlucid.service.engine import Engine, Explaining, limit_patients
from rxlucid.service.messages import Closed, json_response, parse
from rxlucid.service.openapi import REFUSALS, takes
from rxlucid.service.rest import in_lane, options_of
from rxlucid.service.uploads import scratch_file


@dataclass
class About:
    model: str
    simulated: bool
    drugs: int
    has_labs: bool
    locale: str
    not_screened: str
    examples: list[dict[str, Any]]


class Search(Closed):
    kind: Kind
    text: str = Field(max_length=200)


class PatientFile(Closed):
    kind: Literal["json", "jsonl", "ndjson"] = Field(default="json", description="The file's extension.")


@dataclass
class Uploaded:
    patients: list[dict[str, Any]]
    notes: list[str]


@dataclass
class TimelineFact:
    source: str
    code: str
    name: str
    terms: list[str]  # The model's codes that it stands for, which are those that reasons name.


@dataclass
class Chart:
    record: dict[str, Any]  # With its visits in time order.
    timeline: list[list[TimelineFact]]
    answer: Recommendation  # With every reason.


def patient_routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["The page"], responses=REFUSALS)
    card, vocabulary = engine.recommender.card, engine.recommender.model.vocabulary
    search = CodeSearch(vocabulary)
    has_labs = any(term.source == "lab" for term in vocabulary.terms)
    about = About(
        card.model,
        card.simulated,
        vocabulary.drug_count,
        has_labs,
        engine.settings.locale,
        NOT_SCREENED,
        engine.examples,
    )

    @router.get("/model", response_model=About)
    async def model() -> Response:
        """The model that answers, and example patients."""
        return json_response(about)

    @router.post(
        "/codes",
        response_model=list[Match],
        openapi_extra=takes(Search, {"kind": "diagnosis", "text": "gout"}),
    )
    async def codes(request: Request) -> Response:
        """Search codes and drug names. It is a POST so that no proxy logs what was typed."""

        def work(body: bytes) -> Response:
            wanted = parse(Search, body)
            return json_response(search.find(wanted.kind, wanted.text))

        return await in_lane(engine, request, work)

    @router.post("/patients", response_model=Uploaded, openapi_extra=takes(query=PatientFile, is_file=True))
    async def patients(request: Request) -> Response:
        """The records in a patient file, a FHIR Bundle or FHIR NDJSON. Nothing is kept."""
        kind = options_of(request, PatientFile).kind
        return await in_lane(engine, request, lambda body: json_response(_uploaded(kind, body)))

    @router.post("/chart", response_model=Chart, openapi_extra=takes(Patient, engine.examples[-1]["patient"]))
    async def chart(request: Request) -> Response:
        """A patient's timeline with names, and the recommendation with every reason."""

        def work(body: bytes) -> Response:
            patient = parse_patient(body, set())
            limit_patients([patient])
            cohort = read_cohort(patient | {"patient_id": str(patient["patient_id"])})
            (case,) = cases(cohort, engine.recommend(cohort, Explaining(reasons="all")), vocabulary)
            timeline = [
                [
                    TimelineFact(
                        fact.source,
                        fact.code,
                        fact.name,
                        [
                            vocabulary.terms[number].code
                            for number in vocabulary.match(fact.source, fact.code)
                        ],
                    )
                    for fact in facts
                ]
                for facts in case.timeline
            ]
            return json_response(Chart(case.record, timeline, case.answer))

        return await in_lane(engine, request, work)

    return router


def _uploaded(kind: str, content: bytes) -> Uploaded:
    with scratch_file(kind, content) as path:
        if b'"resourceType"' not in content:
            return Uploaded(_records(read_cohort(path)), _unused_keys(path))
        imported = read_resources(document for _, document in documents(path))
    if not len(imported.cohort):
        raise InputError("the FHIR file holds no patient with a visit, diagnosis or drug")
    left_out = [f"{count:,} {why.replace('_', ' ')}" for why, count in imported.summary.dropped.items()]
    notes = [f"Left out on import: {', '.join(left_out)}."] if left_out else []
    return Uploaded(_records(imported.cohort), imported.summary.notes + notes)


def _unused_keys(path: Path) -> list[str]:
    """The reader only warns of these, and a warning never reaches the page."""
    ignored: set[str] = set()
    with suppress(InputError):  # The reader takes a few layouts that `documents` does not.
        for record in (one for _, document in documents(path) for one in listed(document)):
            parse_patient(to_json(record), ignored)
    return [f"These keys are not used: {', '.join(sorted(ignored)[:20])}."] if ignored else []


def _records(cohort: Cohort) -> list[dict[str, Any]]:
    limits.at_most(limits.PATIENTS, len(cohort), "patients")
    return cohort.to_frame().to_dicts()
