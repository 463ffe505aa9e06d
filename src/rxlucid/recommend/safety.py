"""The safety step: what is withheld from a list, and what is said about the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rxlucid.core.ragged import (
    Flags,
    Ints,
    distinct,
    grouped,
    members,
    numbered,
    offsets_by,
    offsets_of,
    starts_run,
)
from rxlucid.drugs.alerts import Alert, Unchecked
from rxlucid.recommend.decoding import Lists, survivors
from rxlucid.recommend.patient_charts import Charts, Role, is_unsure
from rxlucid.recommend.verdicts import FORBIDDEN, Judge, Ranked, Verdict

_NO_ALLERGY_LIST = Unchecked("allergies", "not given")
_ROLE_WORDS = {
    Role.ORDERED: "already ordered",
    Role.ACTIVE: "active",
    Role.RECOMMENDED: "likelier on this list",
}


class _Cause(NamedTuple):
    """The same for every entry that holds a drug, whatever its spelling or role."""

    drugs: frozenset[str]
    effect: str


@dataclass(frozen=True)
class _Hits:
    """Verdicts on entries. For an allergy or within one entry, `later` and `earlier` are the same entry."""

    later: Ints
    earlier: Ints
    which: Ints  # A position in `verdicts`.
    verdicts: list[Verdict]

    @cached_property
    def forbids(self) -> Flags:
        return np.array([one.forbidding is not None for one in self.verdicts], dtype=bool)[self.which]

    @property
    def is_grave(self) -> Flags:
        return np.array([one.is_grave for one in self.verdicts], dtype=bool)[self.which]

    def cause(self, hit: np.integer) -> _Cause:
        alert = self.verdicts[self.which[hit]].forbidding
        return _Cause(frozenset(alert.drugs), alert.effect) if alert else _Cause(frozenset(), "")


class Review:
    """The safety step on some lists, a row each."""

    def __init__(
        self,
        judge: Judge,
        charts: Charts,
        patients: Ints,
        visits: Ints,
        lists: Lists,
        *,
        scoring: bool = False,
    ) -> None:
        """With `scoring`, the visits' own orders are hidden and only what is withheld is worked out."""
        self._judge, self._charts, self._patients = judge, charts, patients
        self._entries, self._roles = charts.entries(patients, visits, lists, scoring=scoring)
        self._is_recommended = self._roles == Role.RECOMMENDED
        self._is_unsure = is_unsure(self._roles)
        self._pairs, self._reactions = self._pair_hits(FORBIDDEN if scoring else 1), self._allergy_hits()
        self._forbidding = self._pairs.forbids & ~self._is_unsure[self._pairs.earlier]
        allowance = np.where(self._is_recommended, 0, np.inf)
        allowance[
            self._reactions.later[self._reactions.forbids & self._is_recommended[self._reactions.later]]
        ] = -1
        self._stands = survivors(
            self._pairs.later[self._forbidding], self._pairs.earlier[self._forbidding], allowance
        )
        self.kept: Flags = self._stands[self._is_recommended]  # For each drug of `lists`.

    def _pair_hits(self, least_rank: int) -> _Hits:
        marks, texts = self._judge.worth_a_look(least_rank), self._charts.drug_texts
        # Two drugs that may not be taken raise nothing between them.
        later, earlier = self._entries.marked_pairs(marks, ~self._is_unsure)
        one, other = self._entries.drugs[later], self._entries.drugs[earlier]
        keys = np.minimum(one, other) * len(texts) + np.maximum(one, other)
        if (foreign := np.maximum(one, other) >= len(marks) - 1).any():
            # A recommended drug that the patient has under another name is one drug, and no duplicate.
            suspects = np.flatnonzero(foreign & self._is_recommended[later])
            pairs = zip(one[suspects].tolist(), other[suspects].tolist(), strict=True)
            same = [self._judge.stands_for(texts[own]) == (drug,) for drug, own in pairs]
            later, earlier, keys = (
                np.delete(side, suspects[np.array(same, bool)]) for side in (later, earlier, keys)
            )
        pairs_seen, which = numbered(keys, len(texts) ** 2)
        firsts, seconds = ([texts[n] for n in side.tolist()] for side in np.divmod(pairs_seen, len(texts)))
        verdicts = list(map(self._judge.on_pair, map(min, firsts, seconds), map(max, firsts, seconds)))
        return _Hits(later, earlier, which, verdicts)

    def _allergy_hits(self) -> _Hits:
        charts, size = self._charts, len(self._charts.drug_texts)
        entry, place = members(charts.allergies.offsets, self._patients[self._entries.rows])
        keys = charts.allergies.items[place] * size + self._entries.drugs[entry]
        pairs_seen, which = numbered(keys, len(charts.allergy_texts) * size)
        verdicts = [
            self._judge.on_allergy(charts.allergy_texts[key // size], charts.drug_texts[key % size])
            for key in pairs_seen.tolist()
        ]
        return _Hits(entry, entry, which, verdicts)

    def _inner_hits(self) -> _Hits:
        """On entries that name several drugs, such as `warfarin, ibuprofen`."""
        drugs, which = numbered(self._entries.drugs, len(self._charts.drug_texts))
        verdicts = [self._judge.on_entry(self._charts.drug_texts[drug]) for drug in drugs.tolist()]
        entry = np.flatnonzero(np.array([bool(one.ranked) for one in verdicts], dtype=bool)[which])
        return _Hits(entry, entry, which[entry], verdicts)

    def causes(self) -> list[str]:
        """Why each drug of `lists` that is not kept was withheld."""
        causes: dict[int, dict[_Cause, str]] = {entry: {} for entry in np.flatnonzero(~self._stands).tolist()}
        if not causes:
            return []
        reactions, pairs = self._reactions, self._pairs
        for hit in np.flatnonzero(reactions.forbids & ~self._stands[reactions.later]):
            cause = reactions.cause(hit)
            causes[reactions.later[hit]][cause] = cause.effect
        for hit in np.flatnonzero(
            self._forbidding & ~self._stands[pairs.later] & self._stands[pairs.earlier]
        ):
            rival = pairs.earlier[hit]
            name, role = self._charts.drug_texts[self._entries.drugs[rival]], _ROLE_WORDS[self._roles[rival]]
            cause = pairs.cause(hit)
            # The patient's own drugs come first, and so are the ones that are named.
            causes[pairs.later[hit]].setdefault(
                cause, f"Contraindicated with {name}, which is {role}. {cause.effect}"
            )
        return [" ".join(dict.fromkeys(sentences.values())) for sentences in causes.values()]

    @cached_property
    def _shown(self) -> Flags:
        """The entries that alerts speak of: each drug of a row once, in its surest role."""
        keys = self._entries.rows * len(self._charts.drug_texts) + self._entries.drugs
        sureness = self._roles + len(Role) * self._is_unsure
        standing = np.flatnonzero(self._stands)
        order = standing[np.argsort(keys[standing] * 2 * len(Role) + sureness[standing])]
        shown = np.zeros(len(keys), dtype=bool)
        shown[order[starts_run(keys[order])]] = True
        return shown

    def alerts(self, written: Callable[[list[Alert]], list[Any]]) -> list[list[Any]]:
        """For each row, worst first. `written` sees an alert once, however many rows have it."""
        said: list[Ranked] = []
        every_kind = (self._reactions, self._pairs, self._inner_hits())
        found = [self._raised(hits, said) for hits in every_kind if len(hits.which)]
        if not said:
            return [[] for _ in self._patients]
        rows, numbers, in_doubt = map(np.concatenate, zip(*found, strict=True))
        places, alerts = zip(*said, strict=True)
        ranks = {place: rank for rank, place in enumerate(sorted(set(places)))}
        keys = rows * len(ranks) + np.fromiter(map(ranks.get, places), np.int64)[numbers]
        # Two spellings of one drug raise the same alert. The last sure one is kept, or else the first.
        order = np.concatenate([np.flatnonzero(~in_doubt)[::-1], np.flatnonzero(in_doubt)])
        order = order[np.argsort(keys[order], kind="stable")]
        order = order[starts_run(keys[order])]
        chosen = np.fromiter(written(list(alerts)), dtype=object)[numbers[order]].tolist()
        return grouped(chosen, offsets_by(rows[order], len(self._patients)))

    def _raised(self, hits: _Hits, said: list[Ranked]) -> tuple[Ints, Ints, Flags]:
        """Each alert's row, its place in `said`, and whether it rests on a drug that may not be taken."""
        is_recent, texts = self._roles == Role.RECENT, self._charts.drug_texts
        later, earlier = hits.later, hits.earlier
        is_shown = self._shown[later] & self._shown[earlier]
        is_shown &= ~is_recent[earlier] | (hits.is_grave & (later != earlier))
        wanted = np.flatnonzero(is_shown)
        later, earlier = later[wanted], earlier[wanted]
        in_doubt = self._is_unsure[earlier]
        doubted = np.where(in_doubt, self._entries.drugs[earlier], len(texts))
        size = len(texts) + 1
        cases, case = numbered(hits.which[wanted] * size + doubted, len(hits.verdicts) * size)
        wordings = [
            hits.verdicts[which].doubting(texts[drug]) if drug < len(texts) else hits.verdicts[which].ranked
            for which, drug in zip(*(side.tolist() for side in np.divmod(cases, size)), strict=True)
        ]
        hit, numbers = members(offsets_of(np.fromiter(map(len, wordings), np.int64)) + len(said), case)
        said += chain.from_iterable(wordings)
        return self._entries.rows[later[hit]], numbers, in_doubt[hit]

    def unchecked(self) -> list[list[Unchecked]]:
        screen, charts = self._judge.screen, self._charts
        found = [
            [] if stated else [_NO_ALLERGY_LIST]
            for stated in charts.states_allergies[self._patients].tolist()
        ]
        allergy_rows, allergies = charts.allergies.at(self._patients, np.ones(len(found), dtype=bool))
        drug_rows, drugs = self._entries.rows[self._shown], self._entries.drugs[self._shown]
        for rows, items, texts, read in (
            (allergy_rows, allergies, charts.allergy_texts, screen.allergy),
            (drug_rows, drugs, charts.drug_texts, screen.identify),
        ):
            notes = {item: note for item in distinct(items).tolist() if (note := read(texts[item]).unchecked)}
            if not notes:
                continue
            noted = np.isin(items, list(notes))
            for row, item in zip(rows[noted].tolist(), items[noted].tolist(), strict=True):
                found[row].append(notes[item])
        return found
