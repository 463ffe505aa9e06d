"""What the safety step must know of each patient: allergies, and the drugs that they have or may have."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rxlucid.core.errors import InputError
from rxlucid.core.ragged import Flags, Ints, distinct, members, offsets_by, offsets_of, spread, starts_run
from rxlucid.drugs.alerts import MOST_DRUGS
from rxlucid.recommend.coded import CodedCohort, Spellings
from rxlucid.recommend.decoding import Lists
from rxlucid.records.codes import Source, allergy_status
from rxlucid.records.cohort import Cohort

RECENT_DAYS = 180  # A sore throat's prescription does not end the statin from the visit before.


class Role(IntEnum):
    ORDERED = 0
    ACTIVE = 1
    POSSIBLY_ACTIVE = 2  # On the latest earlier list, or one of the last 24 hours.
    RECENT = 3  # On a list before that. It is less likely to be taken, so only grave findings count.
    RECOMMENDED = 4


def is_unsure(roles: Ints) -> Flags:
    unsure: Flags = (roles == Role.POSSIBLY_ACTIVE) | (roles == Role.RECENT)
    return unsure


@dataclass(frozen=True)
class TextLists:
    """A list for each patient or visit, as positions in some texts."""

    offsets: Ints
    items: Ints

    @classmethod
    def of(cls, column: list[list[str] | None], numbers: dict[str, int]) -> "TextLists":
        """A text that `numbers` lacks is added to it."""
        lists = [texts or () for texts in column]
        lengths = np.array(list(map(len, lists)), dtype=np.int64)
        items = [numbers.setdefault(text, len(numbers)) for texts in lists for text in texts]
        return cls(offsets_of(lengths), np.array(items, dtype=np.int64))

    def at(self, owners: Ints, wanted: Flags) -> tuple[Ints, Ints]:
        """(position in `owners`, item) for the lists of the wanted owners."""
        rows = np.flatnonzero(wanted)
        row, place = members(self.offsets, owners[rows])
        return rows[row], self.items[place]


def _is_stated(column: list[list[str] | None]) -> Flags:
    return np.array([texts is not None for texts in column], dtype=bool)


def _with_coded_allergies(
    allergies: list[list[str] | None], coded: CodedCohort, spellings: Spellings
) -> list[list[str] | None]:
    joined, usual_icd = list(allergies), coded.vocabulary.usual_icd
    found = {
        spelling: allergy
        for spelling, (source, text) in enumerate(zip(spellings.sources, spellings.texts, strict=True))
        if source is Source.DIAGNOSIS and (allergy := allergy_status(text, usual_icd))
    }
    for event in np.flatnonzero(np.isin(spellings.of_event, list(found))) if found else ():
        patient, allergy = (
            coded.patient_of_visit[spellings.event_visits[event]],
            found[spellings.of_event[event]],
        )
        if allergy not in (known := joined[patient] or []):
            joined[patient] = [*known, allergy]
    return joined


class Charts:
    """Drugs are kept as the record spells them, since the model's nearest term may be another drug."""

    def __init__(self, cohort: Cohort, coded: CodedCohort, spellings: Spellings) -> None:
        self._cohort, self._coded, patients = cohort, coded, cohort.patients
        drug_numbers = dict(coded.vocabulary.drug_numbers)
        allergy_numbers: dict[str, int] = {}
        numbers = np.zeros(len(spellings.texts), dtype=np.int64)
        active, allergies = (patients[key].to_list() for key in ("active_medications", "allergies"))
        drug_spellings = np.flatnonzero(spellings.is_drug)
        written = [spellings.texts[spelling] for spelling in drug_spellings.tolist()]
        # The numbers order a patient's findings, so they must not depend on who else is in the file.
        for text in sorted(set(written).union(*filter(None, active))):
            drug_numbers.setdefault(text, len(drug_numbers))
        numbers[drug_spellings] = [drug_numbers[text] for text in written]
        events = spellings.is_drug[spellings.of_event]
        offsets = offsets_by(spellings.event_visits[events], coded.visit_count)
        self._prescribed = TextLists(offsets, numbers[spellings.of_event[events]])
        self._active = TextLists.of(active, drug_numbers)
        self.allergies = TextLists.of(_with_coded_allergies(allergies, coded, spellings), allergy_numbers)
        self._states_active, self.states_allergies = _is_stated(active), _is_stated(allergies)
        self.drug_texts = list(drug_numbers)  # The model's come first.
        self.allergy_texts = list(allergy_numbers)

    def entries(self, patients: Ints, visits: Ints, lists: Lists, *, scoring: bool) -> tuple[Lists, Ints]:
        """For each row, its unsure drugs, its other drugs and the recommended ones, with their roles.

        A patient without visits has the visit -1. Active drugs are those of now, so only of the last visit.
        With `scoring`, the orders are hidden, and the unsure drugs, which withhold nothing, are left out.
        """
        offsets, scored = self._coded.visit_offsets, np.append(-1, self._coded.scored_visits)
        has_visit = visits >= 0
        knows_active = self._states_active[patients] & (~has_visit | (visits == offsets[patients + 1] - 1))
        previous = scored[np.searchsorted(scored, np.maximum(visits, 0)) - 1]
        has_earlier = (previous >= offsets[patients]) & (not scoring)
        is_guessed = has_earlier & ~knows_active
        by_role = [
            (Role.ORDERED, self._prescribed.at(visits, has_visit & (not scoring))),
            (Role.ACTIVE, self._active.at(patients, knows_active)),
            (Role.POSSIBLY_ACTIVE, self._prescribed.at(previous, is_guessed)),
            (Role.POSSIBLY_ACTIVE, self._within_a_day(visits, np.flatnonzero(has_earlier))),
            (Role.RECENT, self._recent(visits, previous, np.flatnonzero(is_guessed))),
        ]
        size, roles = len(self.drug_texts), len(Role)
        keys = [(rows * size + drugs) * roles + role for role, (rows, drugs) in by_role]
        entry, role = np.divmod(distinct(np.concatenate(keys)), roles)
        surest = starts_run(entry)  # One drug in several roles keeps the first.
        rows, drugs = np.divmod(entry[surest], size)
        unsure = np.bincount((rows * roles + role[surest])[is_unsure(role[surest])], minlength=1)
        if unsure.max() > MOST_DRUGS:
            patient = self._cohort.patients["patient_id"][int(patients[unsure.argmax() // roles])]
            cause = f"patient {patient!r} had over {MOST_DRUGS} different drugs in {RECENT_DAYS} days"
            raise InputError(
                cause, file=self._cohort.origin, fix="Give their active_medications, and true dates."
            )
        rows, drugs = np.concatenate([rows, lists.rows]), np.concatenate([drugs, lists.drugs])
        role = np.concatenate([role[surest], np.full(len(lists.rows), Role.RECOMMENDED)])
        order = np.argsort(2 * rows - is_unsure(role), kind="stable")
        return Lists(lists.row_count, rows[order], drugs[order]), role[order]

    def _within_a_day(self, visits: Ints, rows: Ints) -> tuple[Ints, Ints]:
        """(row, drug) for the visits just before: this morning's order may be on no active list yet."""
        days, visits = self._coded.days, visits[rows]
        row, earlier = spread(self._coded.first_visit[visits], visits)
        place, drugs = self._prescribed.at(earlier, days[earlier] > days[visits][row] - 1)
        return rows[row[place]], drugs

    def _recent(self, visits: Ints, previous: Ints, rows: Ints) -> tuple[Ints, Ints]:
        """(row, drug) for the dated visits before `previous`. An undated visit is taken to be on its day."""
        days, previous = self._coded.days, previous[rows]
        since = np.fmax(days[visits[rows]], days[previous]) - RECENT_DAYS
        row, earlier = spread(self._coded.first_visit[previous], previous)
        place, drugs = self._prescribed.at(earlier, days[earlier] >= since[row])
        return rows[row[place]], drugs
