"""Simulated cohorts, and the causes planted in them."""

from collections.abc import Iterator
from numbers import Integral

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, require_other_file, together, write_bytes
from rxlucid.records.cohort import Cohort
from rxlucid.records.simulation.causes import causes_json, planted_causes, planted_earlier_drugs
from rxlucid.records.simulation.generate import generate, generate_parts
from rxlucid.records.simulation.shapes import Shape, shape_named
from rxlucid.records.writing import write_in_parts

__all__ = ["planted_causes", "planted_earlier_drugs", "simulate", "write_simulated"]

MOST_PATIENTS = 10_000_000


def simulate(patients: int | None = None, *, shape: str = "outpatient", seed: int = 0) -> Cohort:
    """Simulate an `outpatient`, `icu` or `clinic` cohort, by default of the shape's own size.

    The same arguments give the same cohort.
    """
    return generate(*_checked(patients, shape, seed))


def write_simulated(
    output: PathLike,
    patients: int | None = None,
    *,
    shape: str = "outpatient",
    seed: int = 0,
    causes: PathLike | None = None,
) -> tuple[int, int]:
    """Write what `simulate` gives, in memory that does not grow with it, and count patients and visits."""
    require_other_file(causes, output, "the cohort")
    found, count, seed = _checked(patients, shape, seed)
    visits = 0

    def parts() -> Iterator[Cohort]:
        nonlocal visits
        for part in generate_parts(found, count, seed):
            visits += len(part.visits)
            yield part

    with together():
        if causes is not None:
            with write_bytes(causes) as stream:
                stream.write(causes_json(shape))
        write_in_parts(parts(), output)
    return count, visits


def _checked(patients: int | None, shape: str, seed: int) -> tuple[Shape, int, int]:
    found = shape_named(shape)
    count = found.patients if patients is None else patients
    return found, _whole("patients", count, 1, MOST_PATIENTS), _whole("seed", seed, 0, 2**64 - 1)


def _whole(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} cannot be {value!r}", fix=f"Give a whole number from {least} to {most:,}.")
    return int(value)
