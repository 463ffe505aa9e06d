"""Simulating a cohort, a chunk of patients at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rxlucid.records.codes import Source
from rxlucid.records.cohort import EVENT_SCHEMA, PATIENT_SCHEMA, VISIT_SCHEMA, Cohort
from rxlucid.records.simulation.illness import Course
from rxlucid.records.simulation.long_tail import load_long_tail
from rxlucid.records.simulation.people import Indices, People, draw_people
from rxlucid.records.simulation.prescribing import Prescriber
from rxlucid.records.simulation.shapes import SHAPES, Shape
from rxlucid.records.simulation.tables import Tables, load_tables

CHUNK = 50_000


class _Vocabulary:
    """Numbers the codes of a shape in the order that a visit lists them."""

    def __init__(self, shape: Shape, tables: Tables) -> None:
        entries: list[tuple[Source, str]] = []
        self.tail_start: dict[Source, int] = {}
        for source in (Source.DIAGNOSIS, Source.PROCEDURE):
            core = sorted(code for code, one in tables.conditions.items() if one.source is source)
            tail = load_long_tail(shape.name, source).codes if source in shape.tails else []
            self.tail_start[source] = len(entries) + len(core)
            entries += [(source, code) for code in core + tail]
        entries += [(Source.MEDICATION, drug) for drug in tables.drugs]
        self.number = {code: number for number, (_, code) in enumerate(entries)}
        self.sources = np.array([source.value for source, _ in entries])
        self.table = pl.DataFrame(
            [
                (source.value, code if source is Source.MEDICATION else shape.tagged(code))
                for source, code in entries
            ],
            {name: EVENT_SCHEMA[name] for name in ("source", "code")},
            orient="row",
        )

    def __len__(self) -> int:
        return len(self.table)


def generate(shape: Shape, patients: int, seed: int) -> Cohort:
    parts = list(generate_parts(shape, patients, seed))
    visits, events, patients_before, visits_before = [], [], 0, 0
    for part in parts:
        visits.append(part.visits.with_columns(pl.col("patient") + patients_before))
        events.append(part.events.with_columns(pl.col("visit") + visits_before))
        patients_before, visits_before = patients_before + len(part), visits_before + len(part.visits)
    return Cohort.assemble(
        pl.concat(part.patients for part in parts), pl.concat(visits), pl.concat(events).set_sorted("visit")
    )


def generate_parts(shape: Shape, patients: int, seed: int) -> Iterator[Cohort]:
    tables = load_tables(shape.name)
    vocabulary = _Vocabulary(shape, tables)
    for start in range(0, patients, CHUNK):
        rng = np.random.default_rng([list(SHAPES).index(shape.name), start, seed])
        people = draw_people(min(CHUNK, patients - start), shape, tables.allergies, rng)
        events = _core_events(people, shape, tables, vocabulary, rng)
        tails = [_tail_events(events, source, people, shape, vocabulary, rng) for source in shape.tails]
        visit, code = np.divmod(np.sort(np.concatenate([events, *tails])), len(vocabulary))
        visits = [people.visit_patient, people.visit_date, people.visit_age]
        yield Cohort.assemble(
            _patient_table(people, tables, f"sim-{shape.name}-{seed}-", start),
            pl.DataFrame(visits, VISIT_SCHEMA.names()),
            vocabulary.table[code].with_columns(visit=pl.Series(visit, dtype=pl.UInt32)).set_sorted("visit"),
        )


def _core_events(
    people: People, shape: Shape, tables: Tables, vocabulary: _Vocabulary, rng: np.random.Generator
) -> Indices:
    """Every patient's first visit, then every second one, and so on. An event is `visit * codes + code`."""
    # With the longest records first, the patients who have an nth visit are always a leading slice.
    order = np.argsort(-people.visit_count, kind="stable")
    course = Course(shape, tables, rng)
    prescriber = Prescriber(shape, tables, people.allergic[:, order], rng)
    events = []
    for step in range(people.visit_count.max()):
        who = order[: np.count_nonzero(people.visit_count > step)]
        visit = people.first_visit[who] + step
        illness = course.step(people.female[who], people.visit_age[visit], people.visit_severity[visit])
        for code, has in (course.recorded(illness) | prescriber.step(illness, len(who))).items():
            events.append(visit[has] * len(vocabulary) + vocabulary.number[code])
    return np.concatenate(events)


def _tail_events(
    core: Indices,
    source: Source,
    people: People,
    shape: Shape,
    vocabulary: _Vocabulary,
    rng: np.random.Generator,
) -> Indices:
    """Rare codes, more of them at a severe visit, and at least one where the visit has no other."""
    core_visit, core_code = np.divmod(core, len(vocabulary))
    is_source = (vocabulary.sources == source.value)[core_code]
    listed = np.bincount(core_visit[is_source], minlength=len(people.visit_patient))
    tail = shape.tails[source]
    wanted = np.maximum(rng.poisson(tail.rate * people.visit_severity**tail.skew), listed == 0)
    visit = np.repeat(np.arange(len(listed)), np.minimum(wanted, shape.most_a_visit[source] - listed))
    female = people.female[people.visit_patient[visit]]
    code = load_long_tail(shape.name, source).draw(female, people.visit_age[visit], rng)
    return np.unique(visit * len(vocabulary) + vocabulary.tail_start[source] + code)


def _patient_table(people: People, tables: Tables, prefix: str, start: int) -> pl.DataFrame:
    numbers = pl.int_range(start, start + len(people.female)).cast(pl.String).str.zfill(6)
    allergies = [
        pl.when(pl.Series(allergic)).then(pl.lit(allergy.name))
        for allergy, allergic in zip(tables.allergies, people.allergic, strict=True)
    ]
    return pl.select(
        patient_id=prefix + numbers,
        sex=pl.Series(np.where(people.female, "female", "male")).cast(PATIENT_SCHEMA["sex"]),
        allergies=pl.when(pl.Series(people.allergies_known)).then(
            pl.concat_list(allergies).list.drop_nulls()
        ),
    )
