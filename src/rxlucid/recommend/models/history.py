"""What `lucid` sees at a visit: each code of the record once, with when and how often it was seen."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from rxlucid.core.ragged import Ints, offsets_by, offsets_of, spread, stable_order, starts_run
from rxlucid.recommend.coded import CodedCohort

HORIZON = 20  # A code is forgotten this many visits after it was last seen, so cost is linear in visits.


class Kind(IntEnum):
    """How a code stands to the visit being scored. A finding is a diagnosis, procedure or lab result."""

    NEW_FINDING = 0
    REPEATED_FINDING = 1
    PAST_FINDING = 2
    LATEST_DRUG = 3  # From the latest earlier visit that had drugs.
    OLDER_DRUG = 4
    DEMOGRAPHIC = 5


KINDS = len(Kind)
ENTRY_FEATURES = 5
VISIT_FEATURES = KINDS + 6


@dataclass(frozen=True)
class History:
    """Entries, sorted by row and then by kind; a bag is the entries of one row and kind."""

    row: Ints
    kind: Ints
    code: Ints
    visit: Ints  # Where the code was last seen, counted from the patient's first visit.
    features: NDArray[np.float32]  # [ENTRY_FEATURES, entry]
    bag_offsets: Ints
    visit_features: NDArray[np.float32]  # [row, VISIT_FEATURES]


def history_at(cohort: CodedCohort, visits: Ints) -> History:
    """A row for each of these sorted visits, with nothing later in it and no drug of the visit itself."""
    vocabulary, everywhere = cohort.vocabulary, np.arange(cohort.visit_count)
    # In this order, the sightings of one code in one patient follow one another.
    order = stable_order(cohort.codes, len(vocabulary))
    code, seen = cohort.codes[order], cohort.visit_of_code[order]
    patient, place = cohort.patient_of_visit[seen], np.arange(len(order))
    is_first = starts_run(code * cohort.patient_count + patient)
    first_sighting = np.maximum.accumulate(place * is_first)
    is_drug, is_demographic = code < vocabulary.drug_count, code >= vocabulary.first_demographic

    # Drugs age by visits that had drugs, so that a check-up does not make the last prescription look old.
    drug_clock = offsets_of(cohort.drug_counts > 0)[:-1]
    drugs_forgotten = np.searchsorted(drug_clock, drug_clock + HORIZON, side="right")
    forgotten = np.where(is_drug, drugs_forgotten[seen], seen + np.where(is_demographic, 1, HORIZON + 1))
    until, shown_from = np.minimum(forgotten, cohort.visit_offsets[patient + 1]), seen + is_drug
    replaced = np.flatnonzero(~is_first[1:])
    until[replaced] = np.minimum(until[replaced], shown_from[replaced + 1])
    rows_before = offsets_by(visits, cohort.visit_count)
    sighting, row = spread(rows_before[shown_from], rows_before[until])

    clocks = np.concatenate([everywhere, drug_clock])  # The second half is for drugs.
    clock = is_drug * cohort.visit_count
    seen_at = clocks[seen + clock]
    ago = clocks[visits[row] + clock[sighting]] - seen_at[sighting]
    # The kind that a sighting has while it is current, and the one that it has afterwards.
    current = np.where(is_drug, Kind.LATEST_DRUG, np.where(is_demographic, Kind.DEMOGRAPHIC, ~is_first))
    outdated = np.where(is_drug, Kind.OLDER_DRUG, Kind.PAST_FINDING)
    kind = np.where(ago > is_drug[sighting], outdated[sighting], current[sighting])

    bag = row * KINDS + kind
    order = stable_order(bag, len(visits) * KINDS)
    sighting, row, kind, ago = sighting[order], row[order], kind[order], ago[order]
    last_seen, today = seen[sighting], visits[row]
    times = (place - first_sighting + 1)[sighting]
    since_first = (seen_at - seen_at[first_sighting])[sighting] + ago
    position = visits - cohort.first_visit[visits]
    features = np.empty((ENTRY_FEATURES, len(row)), dtype=np.float32)
    features[0], features[1] = ago, times
    features[2] = np.fmax(cohort.days[today] - cohort.days[last_seen], 0) / 90
    np.log1p(features[:3], out=features[:3])
    features[3] = times / (since_first + 1)
    features[4] = times / (position + 1)[row]

    bag_offsets = offsets_by(bag, len(visits) * KINDS)
    visit_features = _visit_features(cohort, visits, position, np.diff(bag_offsets).reshape(-1, KINDS))
    visit = last_seen - cohort.first_visit[last_seen]
    return History(row, kind, code[sighting], visit, features, bag_offsets, visit_features)


def _visit_features(
    cohort: CodedCohort, visits: Ints, position: Ints, bag_sizes: Ints
) -> NDArray[np.float32]:
    age = cohort.ages[visits]
    days_since_last = np.fmax(cohort.days[visits] - cohort.days[visits - 1], 0) * (position > 0)
    columns = [
        np.log1p(bag_sizes),
        position == 0,
        np.log1p(np.minimum(position, HORIZON)),
        np.log1p(days_since_last / 90) / 2,
        np.nan_to_num(age / 50 - 1),
        np.isnan(age),
        cohort.sexes[visits] / 2,
    ]
    return np.column_stack(columns).astype(np.float32)
