"""The model and the checker that one process holds, with the calls that the routes make of them."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import orjson
from platformdirs import user_cache_path
from pydantic import ConfigDict, Field, NonNegativeInt, field_validator

from rxlucid.api import check, demo
from rxlucid.api.cluster.installation import Installation
from rxlucid.api.recommender import Recommender, load, train
from rxlucid.api.sig import Order, Result, answer, answers, defaults
from rxlucid.api.simulate import simulate
from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import Severity
from rxlucid.drugs.screen import Screen
from rxlucid.recommend.results import Recommendation
from rxlucid.records.patient import Patient
from rxlucid.records.readers.patients import Patients, cohort_of
from rxlucid.service import limits
from rxlucid.service.gathering import Gatherer
from rxlucid.service.lanes import Lanes
from rxlucid.service.messages import Closed, RefusalError
from rxlucid.service.settings import Settings

EXAMPLES = Path(__file__).with_name("examples.json")
_USUALLY_RECOMMENDED = 5
_DEMO_PREFIX = "demo-model-"
_UNUSABLE_TABLE = "an added table cannot be used, so nothing was checked. `rxlucid knowledge list` names it."


class Screening(Closed):
    model_config = ConfigDict(frozen=True)

    min_severity: Severity = Field(default=Severity.MINOR, description="Milder alerts are left out.")

    @field_validator("min_severity", mode="before")
    @classmethod
    def _in_any_case(cls, given: object) -> object:
        return given.strip().lower() if isinstance(given, str) else given


class Explaining(Screening):
    reasons: NonNegativeInt | Literal["all"] = Field(
        default=2, description="Reasons a drug; `all` adds those against."
    )


def demo_model(tell: Callable[[str], None] = lambda _: None) -> Recommender:
    """The model of `rxlucid demo`, trained on first use and kept in the user's cache folder."""
    # Training depends on the code, the built-in tables and the added ones.
    key = hashlib.sha256(repr(Installation.here()).encode()).hexdigest()[:16]
    folder = user_cache_path("rxlucid") / f"{_DEMO_PREFIX}{key}"
    try:
        return load(folder)
    except InputError:
        tell("Training the demo's model on simulated patients. Later starts reuse it.")
    recommender = train(simulate(demo.PATIENTS))
    for outdated in folder.parent.glob(f"{_DEMO_PREFIX}*"):
        if outdated != folder:
            shutil.rmtree(outdated, ignore_errors=True)
    try:
        recommender.save(folder)
    except InputError as error:
        tell(f"The model will be trained again next time: {error}")
    return recommender


def open_model(settings: Settings, tell: Callable[[str], None] = lambda _: None) -> Recommender:
    return load(settings.model) if settings.model else demo_model(tell)


def limit_patients(patients: Sequence[Patient]) -> None:
    limits.at_most(limits.PATIENTS, len(patients), "patients")
    for patient in patients:
        limits.at_most(limits.VISITS, len(patient["visits"]), "visits in one record")
    limits.limit_pairs(map(drugs_to_screen, patients), sum(map(_pairs_with_earlier_drugs, patients)))


def _pairs_with_earlier_drugs(patient: Patient) -> int:
    """Earlier visits' drugs are screened where no active ones are given, or the visits share a day."""
    active = patient.get("active_medications")
    days = [date[: len("YYYY-MM-DD")] for visit in patient["visits"] if (date := visit.get("date"))]
    if not patient["visits"] or (active is not None and len(set(days)) == len(days)):
        return 0
    *earlier, today = (visit.get("medications") or () for visit in patient["visits"])
    return (len(today) + len(active or ()) + _USUALLY_RECOMMENDED) * len(set().union(*earlier))


def drugs_to_screen(patient: Patient) -> int:
    """Today's orders, with the active drugs or the longest earlier list."""
    lengths = [len(visit.get("medications") or ()) for visit in patient["visits"]]
    return sum(lengths[-1:]) + max([len(patient.get("active_medications") or ()), *lengths[:-1]])


class Engine:
    def __init__(self, settings: Settings, recommender: Recommender) -> None:
        self.settings, self.recommender = settings, recommender
        self.is_simulated = recommender.card.simulated
        self._usual_order = defaults(locale=settings.locale)
        self.examples = orjson.loads(EXAMPLES.read_bytes())
        self.lanes = Lanes()
        self.gatherer = Gatherer(self.answer_apart, self.lanes.gathered)

    def screen(self, min_severity: str | None) -> Screen:
        """With the tables that are added now."""
        try:
            return check.screen(min_severity)
        except InputError:
            raise RefusalError(503, _UNUSABLE_TABLE) from None

    def read(self, order: Order, schedule: bool = False) -> Result:
        return answer(order, self._usual_order, schedule)

    def read_all(self, orders: Iterable[Order], schedule: bool) -> Iterator[tuple[Order, Result]]:
        return answers(orders, self._usual_order, schedule)

    def recommend(self, patients: Patients, options: Explaining) -> list[Recommendation]:
        self.screen(None)  # A damaged table is the server's fault, and not the request's.
        return self.recommender.recommend(
            patients, reasons=options.reasons, min_severity=options.min_severity
        )

    def json_array(self, patients: Sequence[Patient], options: Explaining) -> bytes:
        self.screen(None)
        runs = self.recommender.json_lines(
            cohort_of(patients), reasons=options.reasons, min_severity=options.min_severity
        )
        return b"[%b]" % b",".join(lines[:-1].replace(b"\n", b",") for lines in runs)

    def answer_apart(self, options: Explaining, patients: Sequence[Patient]) -> list[bytes]:
        """The JSON for patients of different requests, whose ids may be the same."""
        numbered: list[Patient] = [{**one, "patient_id": place} for place, one in enumerate(patients)]
        answered = self.recommend(cohort_of(numbered), options)
        for one, patient in zip(answered, patients, strict=True):
            one.patient_id = str(patient["patient_id"])
        return [one.to_json() for one in answered]
