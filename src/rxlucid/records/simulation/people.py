"""Who the patients are, and when they come."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rxlucid.records.simulation.shapes import Shape
from rxlucid.records.simulation.tables import Allergy

YOUNGEST, OLDEST_AT_ENTRY, OLDEST = 18, 92, 99
ALLERGIES_UNKNOWN = 0.15

Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class People:
    """Patients, and their visits grouped by patient and in time order."""

    female: Flags
    allergies_known: Flags
    allergic: Flags  # [allergy, patient]
    visit_count: Indices
    first_visit: Indices
    visit_patient: Indices
    visit_date: NDArray[np.datetime64]
    visit_age: Indices
    visit_severity: NDArray[np.float64]  # Averages 1.


def draw_people(count: int, shape: Shape, allergies: list[Allergy], rng: np.random.Generator) -> People:
    evenness, extra_visits = shape.visit_evenness, shape.mean_visits - shape.fewest_visits
    visit_count = shape.fewest_visits + rng.negative_binomial(
        evenness, evenness / (evenness + extra_visits), count
    )
    visit_count = np.minimum(visit_count, shape.most_visits)
    first_visit = np.cumsum(visit_count) - visit_count
    patient = np.repeat(np.arange(count), visit_count)

    # Each visit falls in its own part of the record, so dates always rise.
    position = np.arange(len(patient)) - first_visit[patient] + rng.uniform(0, 0.85, len(patient))
    days = (position * shape.record_days / visit_count[patient]).astype(np.int64)
    entry = np.datetime64(shape.first_day) + rng.integers(shape.entry_days, size=count)

    known = rng.random(count) >= ALLERGIES_UNKNOWN
    rates = np.array([allergy.rate for allergy in allergies])
    return People(
        female=rng.random(count) < shape.female_share,
        allergies_known=known,
        allergic=known & (rng.random((len(allergies), count)) < rates[:, None]),
        visit_count=visit_count,
        first_visit=first_visit,
        visit_patient=patient,
        visit_date=entry[patient] + days,
        visit_age=(_ages_at_entry(count, shape, rng)[patient] + days / 365.25).astype(np.int64),
        visit_severity=rng.gamma(shape.severity_evenness, 1 / shape.severity_evenness, len(patient)),
    )


def _ages_at_entry(count: int, shape: Shape, rng: np.random.Generator) -> NDArray[np.float64]:
    years = np.arange(YOUNGEST, OLDEST_AT_ENTRY)
    weights = np.exp(-0.5 * ((years - shape.age_mean) / shape.age_deviation) ** 2)
    return rng.random(count) + years[rng.choice(len(years), count, p=weights / weights.sum())]
