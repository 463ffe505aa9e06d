"""A cohort as arrays of vocabulary numbers: what every model reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rxlucid.core.ragged import (
    Flags,
    Floats,
    Ints,
    distinct,
    members,
    offsets_by,
    offsets_of,
    runs,
    starts_run,
)
from rxlucid.recommend.vocabulary import AGE_BAND_YEARS, AGE_BANDS, SEXES, Vocabulary
from rxlucid.records.codes import VISIT_LISTS, Code, Source, parse_code
from rxlucid.records.cohort import PART_EVENTS, Cohort

_SOURCES = list(VISIT_LISTS)
_EPOCH, _DAY = np.datetime64(0, "us"), np.timedelta64(1, "D")


@dataclass(frozen=True)
class CodedCohort:
    vocabulary: Vocabulary
    visit_offsets: Ints  # [patient + 1]
    code_offsets: Ints  # [visit + 1]
    codes: Ints  # Distinct and sorted within a visit, so its drugs come first.
    drug_counts: Ints  # [visit], with the drugs that the vocabulary lacks
    days: Floats  # [visit], NaN where undated
    ages: Floats  # [visit], NaN until one is given
    sexes: Floats  # [visit], 1 female, -1 male, else 0

    @classmethod
    def joined(cls, parts: Sequence["CodedCohort"]) -> "CodedCohort":
        def column(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts])

        return cls(
            parts[0].vocabulary,
            offsets_of(np.concatenate([np.diff(part.visit_offsets) for part in parts])),
            offsets_of(np.concatenate([np.diff(part.code_offsets) for part in parts])),
            *map(column, ("codes", "drug_counts", "days", "ages", "sexes")),
        )

    @property
    def patient_count(self) -> int:
        return len(self.visit_offsets) - 1

    @property
    def visit_count(self) -> int:
        return len(self.drug_counts)

    @cached_property
    def patient_of_visit(self) -> Ints:
        return np.repeat(np.arange(self.patient_count), np.diff(self.visit_offsets))

    @cached_property
    def visit_of_code(self) -> Ints:
        return np.repeat(np.arange(self.visit_count), np.diff(self.code_offsets))

    @cached_property
    def first_visit(self) -> Ints:
        """For each visit, the first of the same patient."""
        return self.visit_offsets[self.patient_of_visit]

    @cached_property
    def last_visits(self) -> Ints:
        """The last visit of each patient who has any."""
        return self.visit_offsets[1:][np.diff(self.visit_offsets) > 0] - 1

    @cached_property
    def scored_visits(self) -> Ints:
        """A visit without drugs is history only."""
        return np.flatnonzero(self.drug_counts)

    @cached_property
    def informed(self) -> Flags:
        """For each visit, whether any clinical code up to it is known, its own drugs aside."""
        is_drug = self.codes < self.vocabulary.drug_count
        is_finding = ~is_drug & (self.codes < self.vocabulary.first_demographic)
        drugs, findings = (
            offsets_by(self.visit_of_code[kind], self.visit_count) for kind in (is_drug, is_finding)
        )
        known: Flags = (drugs[:-1] > drugs[self.first_visit]) | (findings[1:] > findings[self.first_visit])
        return known

    def patients_of(self, visits: Ints) -> Ints:
        """Each patient of these sorted visits, once."""
        patients = self.patient_of_visit[visits]
        return patients[starts_run(patients)]

    def parts(self) -> Iterator["CodedCohort"]:
        """For work that takes memory for each code."""
        for start, stop in runs(self.code_offsets[self.visit_offsets], PART_EVENTS):
            yield self.take(np.arange(start, stop))[0]

    def prescribed(self, visits: Ints) -> tuple[Ints, Ints]:
        """The (position in `visits`, drug) pairs that were really prescribed."""
        row, place = members(self.code_offsets, visits)
        codes = self.codes[place]
        is_drug = codes < self.vocabulary.drug_count
        return row[is_drug], codes[is_drug]

    def take(self, patients: Ints) -> tuple["CodedCohort", Ints]:
        """These patients, and the numbers that their visits have here."""
        _, visits = members(self.visit_offsets, patients)
        _, places = members(self.code_offsets, visits)
        part = CodedCohort(
            self.vocabulary,
            offsets_of(self.visit_offsets[patients + 1] - self.visit_offsets[patients]),
            offsets_of(self.code_offsets[visits + 1] - self.code_offsets[visits]),
            self.codes[places],
            self.drug_counts[visits],
            self.days[visits],
            self.ages[visits],
            self.sexes[visits],
        )
        return part, visits


@dataclass(frozen=True)
class Spellings:
    """A cohort's events by distinct spelling, so that text is read once a spelling and not once an event."""

    sources: list[Source]
    texts: list[str]
    matches: list[tuple[int, ...]]  # Vocabulary numbers; none for a code that the model does not know.
    of_event: Ints
    event_visits: Ints

    @classmethod
    def of(cls, cohort: Cohort, vocabulary: Vocabulary) -> "Spellings":
        code, source = (cohort.events[name].to_physical().to_numpy() for name in ("code", "source"))
        key = code.astype(np.int64) * len(_SOURCES) + source
        example = np.full(key.max(initial=0) + 1, -1)
        example[key] = np.arange(len(key))
        present = example >= 0
        sources = [_SOURCES[number] for number in source[example[present]].tolist()]
        texts = cohort.events["code"][example[present]].to_list()
        matches = list(map(vocabulary.match, sources, texts))
        visits = cohort.events["visit"].to_numpy().astype(np.int64)
        return cls(sources, texts, matches, (np.cumsum(present) - 1)[key], visits)

    @cached_property
    def is_drug(self) -> Flags:
        return np.array([source is Source.MEDICATION for source in self.sources], dtype=bool)

    @cached_property
    def is_unknown(self) -> Flags:
        return np.array([not match for match in self.matches], dtype=bool)


def encode(cohort: Cohort, vocabulary: Vocabulary, spellings: Spellings | None = None) -> CodedCohort:
    if spellings is None:
        parts = [encode(part, vocabulary, Spellings.of(part, vocabulary)) for part in cohort.parts()]
        return CodedCohort.joined(parts)
    patient, visit_offsets = cohort.visits["patient"].to_numpy(), cohort.visit_offsets
    visit_count, size = len(patient), len(vocabulary)
    ages = _carried_forward(cohort.visits["age"].to_numpy().astype(np.float64), visit_offsets[patient])
    sexes = cohort.patients["sex"].to_physical().to_numpy()  # NaN where it is not known.
    sex = np.fmin(sexes, len(SEXES)).astype(np.int64)[patient]

    match_offsets = offsets_of(np.array(list(map(len, spellings.matches)), dtype=np.int64))
    numbers = np.array([number for match in spellings.matches for number in match], dtype=np.int64)
    event, place = members(match_offsets, spellings.of_event)
    keys = [spellings.event_visits[event] * size + numbers[place]]
    if (first := vocabulary.first_demographic) < size:
        with_sex, with_age = np.flatnonzero(sex < len(SEXES)), np.flatnonzero(~np.isnan(ages))
        band = np.minimum(ages[with_age].astype(np.int64) // AGE_BAND_YEARS, AGE_BANDS - 1)
        keys += [with_sex * size + first + sex[with_sex], with_age * size + first + len(SEXES) + band]
    visits, codes = np.divmod(distinct(np.concatenate(keys)), size)

    known_drugs = np.bincount(visits[codes < vocabulary.drug_count], minlength=visit_count)
    return CodedCohort(
        vocabulary,
        visit_offsets,
        offsets_by(visits, visit_count),
        codes,
        known_drugs + _unknown_drug_counts(spellings, visit_count),
        (cohort.visits["date"].to_numpy() - _EPOCH) / _DAY,
        ages,
        np.array([1.0, -1.0, 0.0])[sex],
    )


def _carried_forward(values: Floats, first_visit: Ints) -> Floats:
    latest = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))))
    return np.where(latest >= first_visit, values[latest], np.nan)


def _unknown_drug_counts(spellings: Spellings, visit_count: int) -> Ints:
    unknown = spellings.is_drug & spellings.is_unknown
    if not unknown.any():
        return np.zeros(visit_count, dtype=np.int64)
    same_drug = np.arange(len(unknown))
    first_spelling: dict[Code, int] = {}
    for number in np.flatnonzero(unknown).tolist():
        same_drug[number] = first_spelling.setdefault(
            parse_code(spellings.texts[number], Source.MEDICATION), number
        )
    events = np.flatnonzero(unknown[spellings.of_event])
    keys = distinct(spellings.event_visits[events] * len(unknown) + same_drug[spellings.of_event[events]])
    return np.bincount(keys // len(unknown), minlength=visit_count)
