"""The kinds of cohort that can be simulated, and the sizes that each is tuned to."""

from dataclasses import dataclass
from datetime import date

from rxlucid.core.errors import InputError
from rxlucid.records.codes import Source


@dataclass(frozen=True)
class Tail:
    """Rare codes that cause no drug."""

    codes: int  # The size of the whole vocabulary, with the core codes.
    rate: float  # How many at a visit of average severity,
    skew: float  # and the power of the severity that multiplies them.


@dataclass(frozen=True)
class Shape:
    name: str
    system: str
    formulary: str
    patients: int
    female_share: float
    age_mean: float
    age_deviation: float
    fewest_visits: int
    mean_visits: float
    most_visits: int
    visit_evenness: float  # The shape of a negative binomial: the lower, the longer the tail.
    first_day: date
    entry_days: int  # A patient's record opens within this many days of the first,
    record_days: int  # and spans up to this many.
    most_a_visit: dict[Source, int]
    tails: dict[Source, Tail]
    default_diagnosis: str | None  # For a visit that would have none.
    severity_evenness: float  # The shape of a gamma: the lower, the more visits differ in severity.
    illness: float  # Multiplies each condition's rate.
    prescribing: float  # Multiplies the odds of each therapy.
    late_start: float  # What is left of a therapy's chance once its condition is no longer new.
    stop: float
    switch: float

    def tagged(self, code: str) -> str:
        return f"{self.system}:{code}"


_OUTPATIENT = Shape(
    name="outpatient",
    system="icd10",
    formulary="community",
    patients=5_000,
    female_share=0.55,
    age_mean=55,
    age_deviation=18,
    fewest_visits=1,
    mean_visits=3.8,
    most_visits=16,
    visit_evenness=4,
    first_day=date(2023, 10, 1),
    entry_days=270,
    record_days=730,
    most_a_visit={Source.DIAGNOSIS: 16, Source.PROCEDURE: 4, Source.MEDICATION: 24},
    tails={},
    default_diagnosis="Z00.00",
    severity_evenness=8,
    illness=1,
    prescribing=1,
    late_start=0.2,
    stop=0.03,
    switch=0.04,
)
# Tuned to Table 2 of the PREMIER paper.
_ICU = Shape(
    name="icu",
    system="icd9",
    formulary="hospital",
    patients=6_350,
    female_share=0.44,
    age_mean=64,
    age_deviation=16,
    fewest_visits=2,
    mean_visits=2.36,
    most_visits=29,
    visit_evenness=0.12,
    first_day=date(2005, 1, 1),
    entry_days=2_190,
    record_days=1_460,
    most_a_visit={Source.DIAGNOSIS: 39, Source.PROCEDURE: 32, Source.MEDICATION: 55},
    tails={Source.DIAGNOSIS: Tail(1_958, 5.17, 1), Source.PROCEDURE: Tail(1_430, 0.856, 2.2)},
    default_diagnosis=None,
    severity_evenness=2.5,
    illness=1.1,
    prescribing=2.2,
    late_start=0.6,
    stop=0.12,
    switch=0.1,
)
# Tuned to Table 10 of the PREMIER paper.
_CLINIC = Shape(
    name="clinic",
    system="icd10",
    formulary="community",
    patients=13_640,
    female_share=0.52,
    age_mean=61,
    age_deviation=14,
    fewest_visits=2,
    mean_visits=3.42,
    most_visits=12,
    visit_evenness=4,
    first_day=date(2024, 1, 1),
    entry_days=1,
    record_days=365,
    most_a_visit={Source.DIAGNOSIS: 7, Source.PROCEDURE: 0, Source.MEDICATION: 8},
    tails={},
    default_diagnosis="I10",
    severity_evenness=8,
    illness=1.039,
    prescribing=1.035,
    late_start=0.2,
    stop=0.03,
    switch=0.04,
)
SHAPES = {shape.name: shape for shape in (_OUTPATIENT, _ICU, _CLINIC)}


def shape_named(name: str) -> Shape:
    shape = SHAPES.get(str(name).strip().lower())
    if shape is None:
        raise InputError(f"there is no shape {name!r}", fix=f"Choose one of {', '.join(SHAPES)}.")
    return shape
