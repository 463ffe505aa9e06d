"""Cards, as CDS Hooks wants them written."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Literal
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from rxlucid.drugs.alerts import NOT_SCREENED, Alert, NotADrugAllergy, Remark, Severity, Unchecked, sentence

LONGEST_SUMMARY = 139
TOPIC_SYSTEM, OVERRIDE_SYSTEM = "urn:rxlucid:card-topic", "urn:rxlucid:override-reason"
OVERRIDE_REASONS = {
    "benefit-outweighs-risk": "The benefit outweighs the risk",
    "will-monitor": "The patient will be monitored, or the dose is adjusted",
    "tolerated-before": "The patient has tolerated this before",
    "record-is-wrong": "The drug or allergy on record is not current",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&$@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )", re.IGNORECASE)

Indicator = Literal["info", "warning", "critical"]
_INDICATORS: dict[Severity, Indicator] = {Severity.CONTRAINDICATED: "critical", Severity.MAJOR: "warning"}
_URGENCY = ("critical", "warning", "info")


class Topic(StrEnum):
    """Add to the end: a card's uuid starts with its topic's position, so feedback needs no stored state."""

    INTERACTION = "interaction"
    ALLERGY = "allergy"
    DUPLICATE = "duplicate"
    NOT_CHECKED = "not-checked"
    DIRECTION = "direction"
    RECOMMENDATION = "recommendation"
    WITHHELD = "withheld"

    def new_uuid(self) -> str:
        return str(UUID(bytes=self._mark + uuid4().bytes[2:]))

    @classmethod
    def of(cls, card: UUID) -> "Topic | None":
        return next((topic for topic in cls if card.bytes.startswith(topic._mark)), None)

    @property
    def _mark(self) -> bytes:
        return bytes([0xCD, list(Topic).index(self)])


class Coding(BaseModel):
    system: str
    code: str
    display: str


_OVERRIDE_CODINGS = [
    Coding(system=OVERRIDE_SYSTEM, code=key, display=text) for key, text in OVERRIDE_REASONS.items()
]


class CardSource(BaseModel):
    label: str
    topic: Coding


class Action(BaseModel):
    type: Literal["create", "update", "delete"]
    description: str
    resource: dict[str, Any] | None = None
    resourceId: str | None = None


class Suggestion(BaseModel):
    label: str
    uuid: str
    actions: list[Action]


class Card(BaseModel):
    uuid: str
    summary: str = Field(max_length=LONGEST_SUMMARY)
    indicator: Indicator
    detail: str
    source: CardSource
    suggestions: list[Suggestion] | None = None
    selectionBehavior: Literal["any"] | None = None
    overrideReasons: list[Coding] | None = None


class Cards(BaseModel):
    cards: list[Card]


def one_line(text: str, longest: int = LONGEST_SUMMARY) -> str:
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    line = " ".join(text.split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def plain(text: str) -> str:
    """Text that Markdown shows as it is: no emphasis, link, image or HTML."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text, 2000))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def suggestion(action: Action) -> Suggestion:
    return Suggestion(label=one_line(action.description), uuid=str(uuid4()), actions=[action])


def card(
    topic: Topic,
    indicator: Indicator,
    summary: str,
    paragraphs: Iterable[str],
    actions: Sequence[Action] = (),
) -> Card:
    """`summary` is plain text, and `paragraphs` are Markdown."""
    coding = Coding(system=TOPIC_SYSTEM, code=topic, display=sentence(topic.replace("-", " ")))
    is_alert = topic in (Topic.INTERACTION, Topic.ALLERGY, Topic.DUPLICATE)
    return Card(
        uuid=topic.new_uuid(),
        summary=one_line(summary),
        indicator=indicator,
        detail="\n\n".join(filter(None, paragraphs)),
        source=CardSource(label="rxlucid", topic=coding),
        suggestions=list(map(suggestion, actions)) or None,
        selectionBehavior="any" if actions else None,
        overrideReasons=_OVERRIDE_CODINGS if is_alert and indicator != "info" else None,
    )


def alert_card(alerts: Sequence[Alert], about: Iterable[str] = (), actions: Sequence[Action] = ()) -> Card:
    """One card for the alerts on one pair, worst first. `about` says which orders they are."""
    worst, *others = alerts
    drugs = " and ".join(dict.fromkeys(worst.drugs))
    summary = {
        "interaction": f"{sentence(worst.severity)} interaction: {drugs}",
        "allergy": f"Allergy to {one_line(worst.allergy or '', 50)}: {drugs} ({worst.severity})",
        "duplicate": f"Duplicate therapy: {drugs} ({worst.severity})",
    }[worst.kind]
    further: list[Remark | Alert] = [*worst.also, *others]
    paragraphs = [
        plain(worst.effect),
        f"**Advice:** {plain(worst.advice)}",
        bullets(map(plain, about)),
        bullets(plain(f"Also {one.severity}: {one.effect} {one.advice}") for one in further),
        plain(f"Source: {worst.source}. {NOT_SCREENED}"),
    ]
    return card(Topic(worst.kind), _INDICATORS.get(worst.severity, "info"), summary, paragraphs, actions)


def not_checked_card(entries: Iterable[Unchecked]) -> list[Card]:
    """One card for all that could not be checked, or none."""
    distinct = list(dict.fromkeys(entries))
    if not distinct:
        return []
    summary = f"Not checked: {'; '.join(dict.fromkeys(one.input for one in distinct))}"
    lines = bullets(f"**{plain(one.input)}**: {plain(one.why)}" for one in distinct)
    # A warning of pollen at every order would teach prescribers to pass over this card.
    is_mild = all(isinstance(one, NotADrugAllergy) for one in distinct)
    return [
        card(
            Topic.NOT_CHECKED,
            "info" if is_mild else "warning",
            summary,
            [lines, "No alert on these does not mean no risk."],
        )
    ]


def response_of(cards: Iterable[Card]) -> dict[str, Any]:
    ordered = sorted(cards, key=lambda one: _URGENCY.index(one.indicator))
    return {"cards": [without_empties(one.model_dump(exclude_none=True)) for one in ordered]}


def without_empties(value: Any) -> Any:
    """Neither CDS Hooks nor FHIR allows a null, or an empty string, array or object."""
    if isinstance(value, dict):
        pruned = {key: without_empties(one) for key, one in value.items()}
        return {key: one for key, one in pruned.items() if one not in (None, "", [], {})}
    if isinstance(value, list):
        return [one for one in map(without_empties, value) if one not in (None, "", [], {})]
    return value
