"""What a direction means: the Dosage, its steps, and the reasons for which one is stopped."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from rxlucid.core.routes import Route

DAYS_IN = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "night": 1, "week": 7, "month": 30, "year": 365}
AT_MOST = "as a maximum"  # The condition of a step that says "increase up to".
WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def tidy(value: float) -> float:
    """A whole number as an int, and others without the noise of binary arithmetic."""
    if type(value) is int:
        return value
    rounded = round(value, 10)
    return int(rounded) if rounded == int(rounded) else rounded


@dataclass(frozen=True)
class Range:
    """A `min` of 0 stands for "up to"."""

    min: float
    max: float

    def scaled(self, factor: float) -> "Range":
        return Range(tidy(self.min * factor), tidy(self.max * factor))


ONE = Range(1, 1)


@dataclass(frozen=True)
class Amount:
    min: float
    max: float
    unit: str | None

    def scaled(self, factor: float) -> "Amount":
        return Amount(tidy(self.min * factor), tidy(self.max * factor), self.unit)


@dataclass(frozen=True)
class Equivalent:
    """The dose said again in another unit, as in "2 tablets (500 mg total)"."""

    amount: Amount
    basis: str | None  # "total", "each", or None where the source does not say.


@dataclass(frozen=True)
class Frequency:
    """So many times in each period. `times` is None where they are not counted: "daily", "every 6 hours"."""

    times: Range | None
    period: Range
    unit: str

    @property
    def per_day(self) -> Range:
        return self._per_day

    @cached_property
    def _per_day(self) -> Range:  # The underscore keeps the cached value out of JSON.
        times, days = self.times or ONE, DAYS_IN[self.unit]
        return Range(tidy(times.min / (self.period.max * days)), tidy(times.max / (self.period.min * days)))

    @property
    def period_days(self) -> float:
        return self._period_days

    @cached_property
    def _period_days(self) -> float:
        return round(self.period.max * DAYS_IN[self.unit], 10)


DAILY = Frequency(None, ONE, "day")


@dataclass(frozen=True)
class Duration:
    """A step's length in hours, days, nights, weeks, months, years or doses."""

    min: float
    max: float
    unit: str
    first: int | None = None  # Where the source numbers them: "on days 2 to 5" is 4 days from day 2.


SINGLE_DOSE = Duration(1, 1, "dose")


@dataclass(frozen=True)
class Ceiling:
    value: float
    unit: str | None


@dataclass(frozen=True)
class Limit:
    """No more than `value` of `unit` in `days`, or else in `scope`, such as "per attack"."""

    value: float
    unit: str | None
    days: float | None = None
    scope: str | None = None


@dataclass(frozen=True)
class ScaleRow:
    """One band of a sliding scale, with a dose or something else to do."""

    reading: str  # "151 to 200", "above 300"
    low: float | None
    high: float | None
    dose: Amount | None
    action: str | None = None


@dataclass
class Step:
    """One dose on one schedule. Steps of one `sequence` run side by side; a higher one follows."""

    sequence: int = 1
    dose: Amount | None = None  # At one time; 0 in a pause.
    per_day: Range | None = None
    days: Range | None = None
    route: Route | None = None
    as_needed: bool = False
    verb: str | None = None
    lead: str | None = None  # "may", "increase", "decrease", "may increase" or "may decrease".
    either: bool = False  # "5 or 10 mL" allows nothing between.
    looks: str | None = None  # "yellow", in "1 yellow tablet".
    equivalent: Equivalent | None = None
    what: str | None = None  # "a thin layer", "of the cream"
    site: str | None = None
    how: tuple[str, ...] = ()
    frequency: Frequency | None = None
    dosing_days: Frequency | None = None  # "twice a day, 3 days a week"
    weekdays: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()  # The part of the day of each dose, where `when` fixes them all.
    need_link: str | None = None  # "and" or "or", in "twice a day and as needed". "And" adds a step.
    reason: str | None = None  # "for pain", "to prevent stroke"
    duration: Duration | None = None
    conditions: tuple[str, ...] = ()
    only: tuple[str, ...] = ()  # The parts that the word "only" restricts.
    notes: tuple[str, ...] = ()
    reason_last: bool = False  # The source has the reason after the conditions.
    daily_total: Amount | None = None  # "1 to 3 sachets a day in divided doses", which fixes no one dose.
    apart: bool = False  # Its reason and conditions are its own, and not those of the step beside it.

    @property
    def is_optional(self) -> bool:
        """Whether there may be days without it."""
        return (
            self.as_needed
            or self.lead == "may"
            or (
                bool(self.conditions)
                and any(one.startswith(("if ", "when", "only ", "unless ")) for one in self.conditions)
            )
        )

    @property
    def is_implied(self) -> bool:
        """Whether the words of the step before give it: a titration, or the extra of "and as needed"."""
        return self.verb is None and (self.lead is not None or self.as_needed)

    @property
    def is_pause(self) -> bool:
        return self.dose is not None and self.dose.max == 0


@dataclass
class Dosage:
    steps: list[Step] = field(default_factory=list)
    limits: tuple[Limit, ...] = ()
    scale: tuple[ScaleRow, ...] = ()
    ending: str | None = None  # "stop" or "repeat"
    preface: tuple[str, ...] = ()  # Remarks that come before the first step.
    afterword: tuple[str, ...] = ()  # Remarks that come after a ceiling or a scale, and may refer to it.
    supply: tuple[str, ...] = ()  # Notes to the pharmacy.
    open_ended: bool = False  # A remark lets the dose vary, so no daily dose follows from the steps.

    @property
    def max_per_day(self) -> Ceiling | None:
        """The daily ceiling; of several, the one in the dose's own unit."""
        daily = [limit for limit in self.limits if limit.days == 1]
        if not daily:
            return None
        units = [step.dose.unit for step in self.steps if step.dose]
        limit = next((one for one in daily if one.unit in units), daily[0])
        return Ceiling(limit.value, limit.unit)

    def sequences(self) -> list[list[Step]]:
        groups: dict[int, list[Step]] = {}
        for step in self.steps:
            groups.setdefault(step.sequence, []).append(step)
        return list(groups.values())


class Cause(StrEnum):
    AMBIGUOUS = "ambiguous"
    BAD_ROW = "bad_row"
    CONFLICT = "conflict"
    DRUG_MISMATCH = "drug_mismatch"
    EMPTY = "empty"
    IMPLAUSIBLE = "implausible"
    INCOMPLETE = "incomplete"
    LABEL_TOO_LONG = "label_too_long"
    NEEDS_WEIGHT = "needs_weight"
    TOO_LONG = "too_long"
    UNKNOWN_WORDS = "unknown_words"
    UNPLACED_WORDS = "unplaced_words"
    WEEKLY_DRUG = "weekly_drug"


@dataclass(frozen=True)
class Problem:
    cause: Cause
    words: str
    message: str
