"""Simulated cohorts, and the causes planted in them."""

from numbers import Integral

from rxlucid.core.errors import InputError
from rxlucid.records.cohort import Cohort
from rxlucid.records.simulation.causes import planted_causes, planted_earlier_drugs
from rxlucid.records.simulation.generate import generate
from rxlucid.records.simulation.shapes import shape_named

__all__ = ["planted_causes", "planted_earlier_drugs", "simulate"]

MOST_PATIENTS = 10_000_000


def simulate(patients: int | None = None, *, shape: str = "outpatient", seed: int = 0) -> Cohort:
    """Simulate an `outpatient`, `icu` or `clinic` cohort, by default of the shape's own size.

    The same arguments give the same cohort.
    """
    found = shape_named(shape)
    count = found.patients if patients is None else patients
    return generate(found, _whole("patients", count, 1, MOST_PATIENTS), _whole("seed", seed, 0, 2**64 - 1))


def _whole(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} cannot be {value!r}", fix=f"Give a whole number from {least} to {most:,}.")
    return int(value)
