"""Dividing patients into train, valid and test."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind
from rxlucid.core.ragged import Ints
from rxlucid.core.shares import ALONE, Share
from rxlucid.core.tables import open_table
from rxlucid.records.cohort import Cohort

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
Hashes = NDArray[np.uint64]
Labels = NDArray[np.uint8]  # For each patient, a position in SPLITS.

_ID_COLUMNS = ("patient_id", "subject_id", "person_id", "patient", "id")
_SPLIT_COLUMNS = ("split", "set", "partition", "fold")
_SPLIT_NAMES = {"train": 0, "training": 0, "valid": 1, "validation": 1, "val": 1, "dev": 1, "tuning": 1}
_SPLIT_NAMES |= {"test": 2, "testing": 2, "held_out": 2}


@dataclass(frozen=True)
class Division:
    """A cohort's patients by role. Train and valid are in hash order, so row order cannot change a model.

    Where processes share the cohort, only the last two fields cover the patients of them all.
    """

    whole: Cohort
    labels: Labels
    train_patients: Ints
    valid: Cohort
    all_hashes: Hashes
    all_labels: Labels

    def take_train(self) -> Cohort:
        """A copy of most of the cohort, so it is not kept here."""
        return self.whole.take(self.train_patients)

    def count(self, split: Split) -> int:
        return int((self.all_labels == SPLITS.index(split)).sum())


def divide(
    cohort: Cohort, valid: Cohort | None = None, splits: PathLike | None = None, share: Share = ALONE
) -> Division:
    """Validate on `valid` if given; else divide the cohort by the `splits` file, or 4:1:1."""
    hashes = id_hashes(cohort)
    by_rank = _hashes_by_rank(cohort, hashes, share)
    all_hashes = np.concatenate(by_rank)
    if valid is not None:
        if splits is not None:
            raise InputError("a validation cohort and a splits file were both given", fix="Give one of them.")
        valid_hashes, labels = id_hashes(valid), np.zeros(len(cohort), np.uint8)
        _hashes_by_rank(valid, valid_hashes, share)
        _require_absent(valid, np.isin(valid_hashes, all_hashes), "are in the training cohort too")
        train, valid = np.argsort(hashes), valid.take(np.argsort(valid_hashes))
        return Division(cohort, labels, train, valid, all_hashes, np.zeros(len(all_hashes), np.uint8))
    if splits is not None:
        labels = read_splits(splits, cohort)
        all_labels = np.frombuffer(b"".join(share.gather(labels.tobytes())), dtype=np.uint8)
    elif len(all_hashes) < len(SPLITS):
        raise InputError("it has too few patients to split", file=cohort.origin, fix="Give at least 3.")
    else:
        all_labels = _four_one_one(all_hashes)
        labels = all_labels[sum(map(len, by_rank[: share.rank])) :][: len(cohort)]
    for label, name in enumerate(SPLITS[:2]):
        if label not in all_labels:
            raise InputError(f"no patient of the cohort is in {name!r}", file=splits, fix="Add some.")
    order = np.argsort(hashes)
    train, valid = order[labels[order] == 0], cohort.take(order[labels[order] == 1])
    return Division(cohort, labels, train, valid, all_hashes, all_labels)


def _hashes_by_rank(cohort: Cohort, hashes: Hashes, share: Share) -> list[Hashes]:
    """A reader sees an id that is repeated in its own share; this sees one that is in two."""
    by_rank = [np.frombuffer(one, dtype=hashes.dtype) for one in share.gather(hashes.tobytes())]
    if share.rank:
        _require_absent(cohort, np.isin(hashes, np.concatenate(by_rank[: share.rank])), "are repeated")
    return by_rank


def require_apart(cohort: Cohort, other: Cohort, role_of_other: str) -> None:
    in_both = cohort.patients["patient_id"].is_in(other.patients["patient_id"].implode())
    _require_absent(cohort, in_both.to_numpy(), f"are in the {role_of_other} cohort too")


def _require_absent(cohort: Cohort, is_elsewhere: NDArray[np.bool_], where: str) -> None:
    if len(both := cohort.patients["patient_id"].filter(is_elsewhere)):
        cause = f"{len(both):,} of its patients {where}, such as {both[0]!r}"
        raise InputError(cause, file=cohort.origin, fix="A patient belongs in one record, and one split.")


def id_hashes(cohort: Cohort) -> Hashes:
    """A number for each patient that is the same on any machine and in any row order."""
    digests = (blake2b(one.encode(), digest_size=8).digest() for one in cohort.patients["patient_id"])
    return np.fromiter(digests, dtype="V8", count=len(cohort)).view("<u8")


def split_four_one_one(cohort: Cohort) -> Labels:
    """The paper's 4:1:1, cut from the patients in the order of their id hashes."""
    return _four_one_one(id_hashes(cohort))


def _four_one_one(hashes: Hashes) -> Labels:
    rank, sixth = np.argsort(np.argsort(hashes)), max(1, round(len(hashes) / 6))
    return np.digitize(rank, [len(hashes) - 2 * sixth, len(hashes) - sixth]).astype(np.uint8)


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
