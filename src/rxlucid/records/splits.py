"""Dividing patients into train, valid and test."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind
from rxlucid.core.tables import open_table
from rxlucid.records.cohort import Cohort

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
Labels = NDArray[np.uint8]  # For each patient, a position in SPLITS.

_ID_COLUMNS = ("patient_id", "subject_id", "person_id", "patient", "id")
_SPLIT_COLUMNS = ("split", "set", "partition", "fold")
_SPLIT_NAMES = {"train": 0, "training": 0, "valid": 1, "validation": 1, "val": 1, "dev": 1, "tuning": 1}
_SPLIT_NAMES |= {"test": 2, "testing": 2, "held_out": 2}


@dataclass(frozen=True)
class Division:
    """A cohort's patients by role. Train and valid are in hash order, so row order cannot change a model."""

    whole: Cohort
    labels: Labels
    train: Cohort
    valid: Cohort

    @property
    def test_count(self) -> int:
        return int((self.labels == SPLITS.index("test")).sum())


def divide(cohort: Cohort, valid: Cohort | None = None, splits: PathLike | None = None) -> Division:
    """Validate on `valid` if given; else divide the cohort by the `splits` file, or 4:1:1."""
    if valid is not None:
        if splits is not None:
            raise InputError("a validation cohort and a splits file were both given", fix="Give one of them.")
        require_apart(valid, cohort, "training")
        return Division(
            cohort, np.zeros(len(cohort), np.uint8), _in_hash_order(cohort), _in_hash_order(valid)
        )
    if len(cohort) < len(SPLITS) and splits is None:
        raise InputError("it has too few patients to split", file=cohort.origin, fix="Give at least 3.")
    labels = split_four_one_one(cohort) if splits is None else read_splits(splits, cohort)
    for label, name in enumerate(SPLITS[:2]):
        if label not in labels:
            raise InputError(f"no patient of the cohort is in {name!r}", file=splits, fix="Add some.")
    return Division(cohort, labels, *(_in_hash_order(cohort.filter(labels == label)) for label in (0, 1)))


def require_apart(cohort: Cohort, other: Cohort, role_of_other: str) -> None:
    ids = cohort.patients["patient_id"]
    if len(both := ids.filter(ids.is_in(other.patients["patient_id"].implode()))):
        cause = f"{len(both):,} of its patients are in the {role_of_other} cohort too, such as {both[0]!r}"
        raise InputError(cause, file=cohort.origin, fix="A patient belongs in one split.")


def _in_hash_order(cohort: Cohort) -> Cohort:
    order = np.argsort(id_hashes(cohort))
    renumbered = pl.Series(np.argsort(order))[cohort.visits["patient"]]
    visits = cohort.visits.with_columns(patient=renumbered)
    return Cohort.assemble(cohort.patients[order], visits, cohort.events, cohort.code_names, cohort.origin)


def id_hashes(cohort: Cohort) -> NDArray[np.uint64]:
    """A number for each patient that is the same on any machine and in any row order."""
    digests = (blake2b(one.encode(), digest_size=8).digest() for one in cohort.patients["patient_id"])
    return np.frombuffer(b"".join(digests), dtype="<u8")


def split_four_one_one(cohort: Cohort) -> Labels:
    """The paper's 4:1:1, cut from the patients in the order of their id hashes."""
    rank = np.argsort(np.argsort(id_hashes(cohort)))
    sixth = max(1, round(len(cohort) / 6))
    return np.digitize(rank, [len(cohort) - 2 * sixth, len(cohort) - sixth]).astype(np.uint8)


def read_splits(path: PathLike, cohort: Cohort) -> Labels:
    """A user's own split: a table with a patient id and a split for every patient of the cohort."""
    label_of: dict[str, int] = {}
    for line, patient, split in _split_rows(path):
        label = _SPLIT_NAMES.get(split.casefold())
        if label is None:
            raise InputError(
                f"{split!r} is not a split", file=path, line=line, fix="Use train, valid or test."
            )
        if label_of.setdefault(patient, label) != label:
            raise InputError(f"patient {patient!r} is in two splits", file=path, line=line, fix="Keep one.")
    ids = cohort.patients["patient_id"]
    if missing := [patient for patient in ids if patient not in label_of]:
        cause = f"{len(missing):,} of the cohort's patients have no split, such as {missing[0]!r}"
        raise InputError(cause, file=path, fix="List every patient.")
    return np.array([label_of[patient] for patient in ids], dtype=np.uint8)


def _split_rows(path: PathLike) -> list[tuple[int, str, str]]:
    if file_kind(path) == ".parquet":  # MEDS keeps its splits so.
        try:
            named = (
                pl.col(f"^({'|'.join(names)})$").cast(pl.String) for names in (_ID_COLUMNS, _SPLIT_COLUMNS)
            )
            rows = pl.read_parquet(str(path), glob=False).select(named).fill_null("").iter_rows()
            return [(number, patient, split) for number, (patient, split) in enumerate(rows, start=1)]
        except (OSError, ValueError, pl.exceptions.PolarsError):
            raise InputError(
                "is not a Parquet file with one id column and one split column", file=path
            ) from None
    with open_table(path, _ID_COLUMNS + _SPLIT_COLUMNS) as table:
        patient, split = table.require(*_ID_COLUMNS), table.require(*_SPLIT_COLUMNS)
        return [(line, cells[patient], cells[split]) for line, cells in table.rows]
