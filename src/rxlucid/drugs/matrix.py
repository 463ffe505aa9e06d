"""The interactions of a whole vocabulary at once, filled in by groups of drugs that share a rule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rxlucid.drugs import rules
from rxlucid.drugs.pair_tables import PairTable, depth
from rxlucid.drugs.subjects import Part, Subject

if TYPE_CHECKING:
    from rxlucid.drugs.screen import Screen

Ranks = NDArray[np.int8]
Positions = NDArray[np.intp]
_RANK_SPAN = 8  # More than any rank, so that (depth, rank) packs into one number.


def severity_matrix(screen: Screen, subjects: Sequence[Subject], whole_class: bool) -> Ranks:
    parts = list(dict.fromkeys(part for subject in subjects for part in subject.parts))
    ranks = _of_parts(screen, parts)
    position = {part: index for index, part in enumerate(parts)}
    groups = [[position[part] for part in subject.parts] for subject in subjects]
    # "Every member meets some ingredient": so the ingredients of products are joined before the classes.
    products = [[] if one.is_class else group for one, group in zip(subjects, groups, strict=True)]
    members = sorted(
        {index for one, group in zip(subjects, groups, strict=True) if one.is_class for index in group}
    )
    ranks = _joined(ranks, products + [[index] for index in members], np.maximum)
    if members:
        moved = {index: len(subjects) + offset for offset, index in enumerate(members)}
        classes = [
            [moved[index] for index in group] if one.is_class else [own]
            for own, (one, group) in enumerate(zip(subjects, groups, strict=True))
        ]
        ranks = _joined(ranks, classes, np.minimum if whole_class else np.maximum)
    ranks[ranks < screen.least_rank] = 0
    np.fill_diagonal(ranks, 0)
    return ranks


def _of_parts(screen: Screen, parts: list[Part]) -> Ranks:
    ranks = np.zeros((len(parts), len(parts)), np.int8)
    if screen.uses_rules:
        _apply_rules(ranks, parts)
    for table in screen.tables:
        for rows, columns, listed, _ in _table_blocks(table, parts):
            for row in rows:
                np.maximum.at(ranks[row], columns, listed)
    if screen.overrides:
        _apply_overrides(ranks, screen.overrides, parts)
    same: dict[str, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        same[part.exposure.ingredient].append(index)
    for group in same.values():
        if len(group) > 1:
            ranks[np.ix_(group, group)] = 0
    np.fill_diagonal(ranks, 0)
    return ranks


def _apply_rules(ranks: Ranks, parts: list[Part]) -> None:
    book = rules.interaction_rules().rules
    sides = [rules.sides_of(part.exposure) for part in parts]
    firsts = _unpacked([one.first for one in sides], len(book))
    seconds = _unpacked([one.second for one in sides], len(book))
    in_use = np.flatnonzero(firsts.any(axis=1) & seconds.any(axis=1)).tolist()
    # Later rules overwrite earlier ones: the worse over the milder, and exceptions over all.
    for number in sorted(in_use, key=lambda number: (book[number].is_exception, book[number].rank)):
        rows, columns = np.flatnonzero(firsts[number]), np.flatnonzero(seconds[number])
        ranks[rows[:, None], columns] = ranks[columns[:, None], rows] = book[number].rank


def _unpacked(bits: list[int], count: int) -> NDArray[np.uint8]:
    """Sets of rules, one a part, as flags of shape [rule, part]."""
    width = (count + 7) // 8
    packed = np.frombuffer(b"".join(one.to_bytes(width, "little") for one in bits), np.uint8)
    return np.unpackbits(packed.reshape(len(bits), width), axis=1, count=count, bitorder="little").T.copy()


def _apply_overrides(ranks: Ranks, overrides: Sequence[PairTable], parts: list[Part]) -> None:
    rulings = np.zeros(ranks.shape, np.int16)
    for table in overrides:
        for rows, columns, listed, depths in _table_blocks(table, parts):
            for row in rows:
                np.maximum.at(rulings[row], columns, depths * _RANK_SPAN + listed)
    ruled = rulings > 0
    ranks[ruled] = rulings[ruled] % _RANK_SPAN


def _table_blocks(
    table: PairTable, parts: list[Part]
) -> Iterator[tuple[list[int], Positions, Ranks, NDArray[np.int16]]]:
    """For each key in use: the parts that have it, and their partners with each row's rank and depth."""
    holders: dict[str, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        for key in part.keys & table.keys:
            holders[key].append(index)
    depths = {key: depth(key) for key in holders}
    for key, rows in holders.items():
        cells = [
            (column, row[0], depths[key] + depths[partner])
            for partner, row in table.partners(key).items()
            for column in holders.get(partner, ())
        ]
        if cells:
            columns, listed, both = np.array(cells, np.intp).T
            yield rows, columns, listed.astype(np.int8), both.astype(np.int16)


def _joined(ranks: Ranks, groups: list[list[int]], join: np.ufunc) -> Ranks:
    """A symmetric matrix with each group's rows, and then its columns, joined into one; 0 for no group."""
    if len(groups) == len(ranks) and all(group == [index] for index, group in enumerate(groups)):
        return ranks  # A vocabulary of ingredients.
    for _ in range(2):
        joined = np.zeros((len(groups), ranks.shape[1]), np.int8)
        for index, group in enumerate(groups):
            if group:
                joined[index] = ranks[group[0]] if len(group) == 1 else join.reduce(ranks[group])
        ranks = np.ascontiguousarray(joined.T)
    return ranks
