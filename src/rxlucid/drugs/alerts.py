"""What a safety check finds. The dataclasses serialise to the JSON of `rxlucid check`."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import orjson

from rxlucid import __version__
from rxlucid.core.errors import InputError

BUILT_IN = f"rxlucid {__version__} built-in rules (model-authored)"
NOT_SCREENED = "Dose, kidney and liver function, pregnancy, age and disease are not screened."
MOST_DRUGS = 500  # In one list, and as many allergies. A long intensive care stay has about 150.
NO_ALERT = "none"  # The grade with which a table clears or silences a pair.


class Severity(StrEnum):
    MINOR = "minor"
    MODERATE = "moderate"
    MAJOR = "major"
    CONTRAINDICATED = "contraindicated"

    @cached_property
    def rank(self) -> int:
        """From 1 for minor to 4 for contraindicated; 0 is no alert."""
        return GRADES.index(self)

    @classmethod
    def named(cls, name: str) -> "Severity":
        try:
            return cls(str(name).strip().lower())
        except ValueError:
            raise InputError(f"{name!r} is not a severity", fix=f"Choose one of {', '.join(cls)}.") from None


GRADES = (NO_ALERT, *(severity.value for severity in Severity))  # By rank.
SEVERITIES = {severity.rank: severity for severity in Severity}
KINDS = ("allergy", "interaction", "duplicate")  # Of alerts, in the order in which equals are shown.


class Status(StrEnum):
    COVERED = "covered"
    NOT_COVERED = "not_covered"  # A known drug without interaction data.
    UNKNOWN = "unknown"


class Finding(NamedTuple):
    """What one rule, or one row of an added table, says of two ingredients."""

    rank: int
    effect: str
    advice: str
    source: str = BUILT_IN
    rule: str | None = None


@dataclass(frozen=True, slots=True)
class Remark:
    """A further finding on the pair of an alert."""

    severity: Severity
    drugs: tuple[str, ...]
    effect: str
    advice: str
    source: str


@dataclass(frozen=True)
class Alert:
    kind: Literal["interaction", "allergy", "duplicate"]
    severity: Severity
    drugs: tuple[str, ...]  # The ingredients, or classes, at fault: two, or one for an allergy.
    effect: str
    advice: str
    source: str
    inputs: tuple[str, ...]  # The entries of the list that hold them.
    rule: str | None = None
    also: tuple[Remark, ...] = ()
    allergy: str | None = None  # As it was given.
    match: Literal["ingredient", "class", "cross-reaction"] | None = None  # Of an allergy or a duplicate.
    whole_class: bool | None = None  # Whether every member raises this severity; None without a class.
    members: tuple[str, ...] = ()  # Those that do.
    _json: ClassVar[orjson.Fragment | None] = None  # orjson passes over names that start with an underscore.

    def but(self, **changes: Any) -> "Alert":
        """As `dataclasses.replace`, at a fifth of its cost."""
        changed = object.__new__(Alert)
        fields = vars(changed)
        fields.update(vars(self), **changes)
        fields.pop("_json", None)
        return changed

    def _serialise(self) -> orjson.Fragment:
        text = bytes(memoryview(orjson.dumps(self)))  # A copy frees its spare 8 KB.
        vars(self)["_json"] = json = orjson.Fragment(text)
        return json

    @staticmethod
    def serialised(alerts: "list[Alert]") -> list[orjson.Fragment]:
        """A cohort raises the same alerts again and again, so each is turned into JSON once."""
        return [alert._json or alert._serialise() for alert in alerts]


@dataclass(frozen=True)  # orjson writes a class with slots far more slowly.
class CheckedDrug:
    input: str
    ingredients: tuple[str, ...]
    atc: tuple[str, ...]
    status: Status
    route: str | None = None
    near: tuple[str, ...] = ()  # Offered, never substituted.
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Unchecked:
    input: str
    why: str


@dataclass(frozen=True, slots=True)
class NotADrugAllergy(Unchecked):
    """An allergy that was understood, but is to a food, a pollen or the like."""

    why: str = "not a drug allergy: excipients and packaging are not screened"


@dataclass(frozen=True)
class CheckResult:
    drugs: list[CheckedDrug]
    alerts: list[Alert]  # Worst first.
    unchecked: list[Unchecked]
    below_min_severity: int  # Alerts that were left out, here and in `silenced`.
    silenced: int
    allergies_given: bool
    not_screened: str = NOT_SCREENED

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def milder_left_out(min_severity: str) -> str:
    """To stand before NOT_SCREENED, where the alerts that are left out are not counted."""
    least = Severity.named(min_severity)
    return "" if least is Severity.MINOR else f"Alerts milder than {least} are left out. "


def sentence(text: str) -> str:
    """Text that may start with a drug's lower-case name, as a sentence."""
    return text[:1].upper() + text[1:]


def with_near(why: str, near: tuple[str, ...]) -> str:
    return f"{why} (near names: {', '.join(near)})" if near else why
