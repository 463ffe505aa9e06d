"""An order's direction in plain words, offered as its `patientInstruction`."""

from collections.abc import Iterator

from rxlucid.api.sig import Order, answer, defaults
from rxlucid.directions.dosage import Cause, Problem
from rxlucid.records.readers.fhir.elements import listed
from rxlucid.records.readers.fhir.resources import ORDER
from rxlucid.service.cds.cards import Action, Card, Topic, bullets, card, plain
from rxlucid.service.cds.chart import Json

_UNSAFE = {Cause.AMBIGUOUS, Cause.CONFLICT, Cause.DRUG_MISMATCH, Cause.IMPLAUSIBLE, Cause.WEEKLY_DRUG}
_UNFINISHED = {Cause.EMPTY, Cause.INCOMPLETE}
_REQUIRED = ("id", "status", "intent", "subject")


def direction_card(draft: Json, drug: str, locale: str, is_signing: bool) -> Iterator[Card]:
    order = _as_r4(draft)
    dosages = order.get("dosageInstruction")
    if not dosages:
        return
    result = answer(Order(order, drug), defaults(locale=locale))
    if result.text is None:
        found = [*result.problems, *_dangers_in_part(dosages, drug, locale)]
        causes = {problem.cause for problem in found}
        if is_signing or not causes <= _UNFINISHED:
            problems = bullets(dict.fromkeys(plain(problem.message) for problem in found))
            if causes & _UNSAFE:
                yield card(Topic.DIRECTION, "warning", f"Review the direction for {drug}", [problems])
            else:
                yield card(Topic.DIRECTION, "info", f"No plain direction was made for {drug}", [problems])
    elif not any(dosage.get("patientInstruction") for dosage in dosages):
        actions = []
        if order["resourceType"] == ORDER and all(order.get(key) for key in _REQUIRED):
            # The wording covers every step of a taper, so it is given once.
            worded = [dosages[0] | {"patientInstruction": result.text}, *dosages[1:]]
            update = order | {"dosageInstruction": worded}
            actions = [
                Action(type="update", description="Use this as the patient's instruction", resource=update)
            ]
        yield card(Topic.DIRECTION, "info", f"Plain direction for {drug}", [plain(result.text)], actions)


def _dangers_in_part(dosages: list[Json], drug: str, locale: str) -> Iterator[Problem]:
    """A dose that cannot be read must not hide that the text or the timing gives methotrexate daily."""
    for key, dangers in (("text", _UNSAFE), ("timing", {Cause.WEEKLY_DRUG})):
        if parts := [{key: one[key]} for one in dosages if isinstance(one, dict) and one.get(key)]:
            problems = answer(Order(parts, drug), defaults(locale=locale)).problems
            yield from (problem for problem in problems if problem.cause in dangers)


def _as_r4(order: Json) -> Json:
    """The order with the slips mended that clients, and the specification's own examples, make."""
    dosages = [
        _r4_dosage(one) if isinstance(one, dict) else one for one in listed(order.get("dosageInstruction"))
    ]
    return order | {"category": listed(order.get("category")), "dosageInstruction": dosages}


def _r4_dosage(dosage: Json) -> Json:
    stray = {key: dosage[key] for key in ("doseQuantity", "doseRange") if key in dosage}
    doses = listed(dosage.get("doseAndRate")) + [stray] * bool(stray)
    kept = {key: value for key, value in dosage.items() if key not in stray}
    timing = dosage.get("timing")
    if isinstance(timing, dict) and isinstance(timing.get("repeat"), dict):
        repeat = {key.replace("Units", "Unit"): value for key, value in timing["repeat"].items()}  # DSTU2.
        kept["timing"] = timing | {"repeat": repeat}
    return kept | {"doseAndRate": doses} if doses else kept
