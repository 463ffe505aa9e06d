"""Screening a list of drugs for interactions, allergies and duplicates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.core.routes import Route
from rxlucid.drugs import allergies, duplicates, names, rules, store
from rxlucid.drugs.alerts import (
    KINDS,
    MOST_DRUGS,
    SEVERITIES,
    Alert,
    CheckResult,
    Finding,
    Remark,
    Severity,
    sentence,
)
from rxlucid.drugs.allergy_text import Allergy, read_allergy
from rxlucid.drugs.pair_tables import OVERRIDES, PAIR_KINDS, PairTable, ruling
from rxlucid.drugs.subjects import Part, Subject, make_subject, reach_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_NAMES_KEPT, _PAIRS_KEPT = 2**16, 2**18
_Pair = tuple[Subject, Subject]
_UNDESCRIBED_ADVICE = "Look the pair up in that table, or ask a pharmacist."


class _Hit(NamedTuple):
    finding: Finding
    parts: tuple[Part, ...]  # One for each subject,
    ingredients: tuple[str, ...]  # and its name.


class _Outcome(NamedTuple):
    """The alerts for a pair, before the least severity is applied."""

    interaction: Alert | None
    duplicate: Alert | None
    silenced: bool
    alerts: tuple[Alert, ...]  # As `check` shows them.


_NOTHING = _Outcome(None, None, False, ())


class Screen:
    """The built-in rules with the site's added tables, as they are when it is made. Threads may share it.

    `pairs` and `overrides` are further files, as `rxlucid knowledge add` takes them. With `only_pairs`,
    interactions come from the file `pairs` alone.
    """

    def __init__(
        self,
        *,
        min_severity: str | None = None,
        pairs: PathLike | None = None,
        overrides: PathLike | None = None,
        only_pairs: bool = False,
    ) -> None:
        self.least_rank = Severity.named(min_severity or Severity.MINOR).rank
        self.uses_rules = not only_pairs
        added = [] if only_pairs else store.tables(*PAIR_KINDS, OVERRIDES)
        stored = [(one.kind, PairTable(f"{one.name} {one.version}", one)) for one in added]
        self.tables = [table for kind, table in stored if kind != OVERRIDES] + _from_file("pairs", pairs)
        self.overrides = [table for kind, table in stored if kind == OVERRIDES]
        self.overrides += _from_file(OVERRIDES, overrides)
        listed_keys = frozenset().union(*(table.keys for table in self.tables))
        self._listed_keys = listed_keys if self.tables or self.overrides else None
        self._subjects = lru_cache(_NAMES_KEPT)(self._subject)
        self._allergies = lru_cache(_NAMES_KEPT)(read_allergy)
        self._outcomes = lru_cache(_PAIRS_KEPT)(self._outcome)
        self._reactions = lru_cache(_PAIRS_KEPT)(_allergy_alert)

    def identify(self, name: str, route: Route | None = None) -> Subject:
        """A name, order string or code, with its `status`, and `unchecked` unless that is `covered`."""
        return self._subjects(name, route)

    def allergy(self, text: str) -> Allergy:
        """An entry of an allergy list, with its `allergens`, and `unchecked` where it was not understood."""
        return self._allergies(text)

    def interaction(self, one: Subject, other: Subject) -> Alert | None:
        """The worst interaction of two entries; its `also` holds any others."""
        return self._shown(self._outcomes(one, other).interaction)

    def duplicate(self, one: Subject, other: Subject) -> Alert | None:
        return self._shown(self._outcomes(one, other).duplicate)

    def pair_alerts(self, one: Subject, other: Subject) -> list[Alert]:
        """What `check` shows for two entries."""
        return [
            alert for alert in self._outcomes(one, other).alerts if alert.severity.rank >= self.least_rank
        ]

    def inner_alerts(self, subject: Subject) -> list[Alert]:
        """The alerts among the drugs of one entry, such as `warfarin, ibuprofen`."""
        return [alert for pair in combinations(subject.apart, 2) for alert in self.pair_alerts(*pair)]

    def allergy_alert(self, allergy: Allergy, subject: Subject) -> Alert | None:
        """Its `match` tells the allergen itself, or its class, from a graded cross-reaction."""
        return self._shown(self._reactions(allergy, subject))

    def check(self, drugs: Sequence[str], allergies: Sequence[str] | None = None) -> CheckResult:
        """Screen a whole list. `allergies` is None where they are not known."""
        refuse_too_many("drugs", drugs)
        refuse_too_many("allergies", allergies or ())
        subjects = [self._subjects(name, None) for name in drugs]
        distinct = list(dict.fromkeys(subjects))
        known = [self.allergy(text) for text in dict.fromkeys(allergies or ())]
        # An entry that is repeated to the letter is one duplicate, and raises nothing else twice.
        outcomes = [self._outcomes(*pair) for pair in self._pairs_worth_a_look(subjects, distinct)]
        found = [alert for outcome in outcomes for alert in outcome.alerts]
        found += filter(None, [self._reactions(allergy, one) for allergy in known for one in distinct])
        shown = worst_first(alert for alert in found if alert.severity.rank >= self.least_rank)
        entries: list[Subject | Allergy] = [*distinct, *known]
        return CheckResult(
            drugs=[one.summary for one in subjects],
            alerts=shown,
            unchecked=[unchecked for one in entries if (unchecked := one.unchecked)],
            below_min_severity=len(found) - len(shown),
            silenced=sum(outcome.silenced for outcome in outcomes),
            allergies_given=allergies is not None,
        )

    def severity_matrix(self, names: Sequence[str], whole_class: bool = False) -> NDArray[np.int8]:
        """The rank of the interaction of every two entries, with 0 for none and on the diagonal.

        A class has the worst rank of any member or, with `whole_class`, the rank that every member reaches.
        """
        from rxlucid.drugs.matrix import severity_matrix

        return severity_matrix(self, [self.identify(name) for name in names], whole_class)

    def _shown(self, alert: Alert | None) -> Alert | None:
        return alert if alert and alert.severity.rank >= self.least_rank else None

    def _subject(self, name: str, route: Route | None) -> Subject:
        return make_subject(names.resolve(name, route), self._listed_keys)

    def _pairs_worth_a_look(self, subjects: list[Subject], distinct: list[Subject]) -> list[_Pair]:
        """Most pairs share no rule and no class, which takes far less to tell than to look up."""
        if self._listed_keys is None:
            reaches = [(one, *one.reach) for one in distinct]
            pairs = [
                (one, other)
                for (one, seeks, _), (other, _, offers) in combinations(reaches, 2)
                if seeks & offers
            ]
        else:
            pairs = list(combinations(distinct, 2))
        if len(distinct) < len(subjects):
            pairs += [(one, one) for one in distinct if subjects.count(one) > 1]
        return pairs + [pair for one in distinct if one.apart for pair in combinations(one.apart, 2)]

    def _parts_worth_a_look(self, one: Subject, other: Subject) -> Iterable[tuple[Part, Part]]:
        if one is other:  # The same entry twice: its ingredients are not screened against each other.
            return zip(one.parts, one.parts, strict=True)
        if self._listed_keys is not None or len(one.parts) == len(other.parts) == 1:
            return product(one.parts, other.parts)
        own = [(part, reach_of(part.exposure).seeks) for part in one.parts]
        theirs = [(part, reach_of(part.exposure).offers) for part in other.parts]
        return [(first, second) for first, seeks in own for second, offers in theirs if seeks & offers]

    def _outcome(self, one: Subject, other: Subject) -> _Outcome:
        interactions: list[_Hit] = []
        doubles: list[_Hit] = []
        silenced = False
        for parts in self._parts_worth_a_look(one, other):
            first, second = parts
            names = first.exposure.ingredient, second.exposure.ingredient
            found = self._interactions(first, second)
            doubled = duplicates.findings(first.exposure, second.exposure, (one.drug.input, other.drug.input))
            if self.overrides and (site := ruling(self.overrides, first, second)):
                silenced |= not site.rank and bool(found or doubled)
                is_new = not doubled and names[0] != names[1]
                found = _regraded(found, site) if found or is_new else []
                doubled = _regraded(doubled, site) if doubled else []
            for finding in found:
                interactions.append(_Hit(finding, parts, names))
            for finding in doubled:
                doubles.append(_Hit(finding, parts, names))
        if not (interactions or doubles or silenced):
            return _NOTHING
        interaction = _alert("interaction", (one, other), interactions)
        duplicate = _alert("duplicate", (one, other), doubles)
        if duplicate:
            duplicate = duplicate.but(
                match="ingredient" if duplicate.rule == "duplicate-ingredient" else "class"
            )
        return _Outcome(interaction, duplicate, silenced, _folded(interaction, duplicate))

    def _interactions(self, first: Part, second: Part) -> list[Finding]:
        if first.exposure.ingredient == second.exposure.ingredient:
            return []
        found = rules.findings(first.exposure, second.exposure) if self.uses_rules else []
        if not self.tables:
            return found
        listed = [row for table in self.tables for _, row in table.rows(first, second)]
        return _merged(found, listed)


def refuse_too_many(what: str, given: Sequence[str]) -> None:
    if len(given) > MOST_DRUGS:
        cause = f"the list has {len(given):,} {what}, and the limit is {MOST_DRUGS}"
        raise InputError(cause, fix="Check one patient at a time.")


def worst_first(alerts: Iterable[Alert]) -> list[Alert]:
    return sorted(alerts, key=lambda alert: (-alert.severity.rank, KINDS.index(alert.kind)))


def _from_file(kind: str, path: PathLike | None) -> list[PairTable]:
    if path is None:
        return []
    from rxlucid.drugs.readers.pairs import read_pairs

    return [PairTable(Path(path).name, read_pairs(kind, path).entries)]


def _merged(built_in: list[Finding], listed: list[Finding]) -> list[Finding]:
    """The worst first. A row that gives only a grade adds nothing unless it is the worst."""
    ranked = sorted([*built_in, *listed], key=lambda finding: (-finding.rank, not finding.effect))
    described = [finding for finding in ranked if finding.effect]
    if ranked and not ranked[0].effect:
        return [_borrowing(ranked[0], described), *described[1:]]
    return described


def _regraded(found: list[Finding], site: Finding) -> list[Finding]:
    if not site.rank:
        return []
    # The further findings stay, but none may outrank the site's grade.
    return [_borrowing(site, found), *(one._replace(rank=min(one.rank, site.rank)) for one in found[1:])]


def _borrowing(graded: Finding, described: list[Finding]) -> Finding:
    """A table's grade, with the words of the best finding wherever the table has none."""
    if graded.effect or not described:
        return graded._replace(effect=graded.effect or "A table lists this pair, without naming the effect.")
    best = described[0]
    source = f"{graded.source}; wording from {best.source}"
    return Finding(graded.rank, best.effect, graded.advice or best.advice, source, best.rule)


def _folded(interaction: Alert | None, duplicate: Alert | None) -> tuple[Alert, ...]:
    """One alert a pair: a duplicate hides its own lesser interaction, such as that of two NSAIDs."""
    if interaction is None or duplicate is None:
        return tuple(filter(None, (interaction, duplicate)))
    if interaction.severity.rank > min(duplicate.severity.rank, Severity.MODERATE.rank):
        return interaction, duplicate
    remark = Remark(
        interaction.severity, interaction.drugs, interaction.effect, interaction.advice, interaction.source
    )
    return (duplicate.but(also=(*duplicate.also, remark, *interaction.also)),)


def _alert(
    kind: Literal["interaction", "allergy", "duplicate"], subjects: tuple[Subject, ...], hits: list[_Hit]
) -> Alert | None:
    if not hits:
        return None
    if len(hits) > 1:
        hits = sorted(hits, key=lambda hit: (-hit.finding.rank, sorted(hit.ingredients)))
    worst = hits[0]
    finding, has_class = worst.finding, subjects[0].is_class or subjects[-1].is_class
    alert = Alert(
        kind,
        SEVERITIES[finding.rank],
        worst.ingredients,
        finding.effect,
        finding.advice or _UNDESCRIBED_ADVICE,
        finding.source,
        tuple([one.drug.input for one in subjects]),
        finding.rule,
        _remarks(hits) if len(hits) > 1 and not has_class else (),
    )
    if has_class:
        return _for_classes(alert, subjects, [hit for hit in hits if hit.finding.rank == finding.rank])
    return alert


def _remarks(hits: list[_Hit]) -> tuple[Remark, ...]:
    """The findings on a pair after the first, less the milder grades of a mechanism that is already named."""
    named: set[tuple[str, tuple[str, ...]]] = set()
    remarks = []
    for (rank, effect, advice, source, rule), _, ingredients in hits:
        mechanism = (rule or effect).partition(".")[0], ingredients
        if named and mechanism not in named:
            remarks.append(
                Remark(SEVERITIES[rank], ingredients, effect, advice or _UNDESCRIBED_ADVICE, source)
            )
        named.add(mechanism)
    return tuple(remarks)


def _for_classes(alert: Alert, subjects: tuple[Subject, ...], hits: list[_Hit]) -> Alert:
    """Name a class in place of its member, and say whether the hits, all of one rank, cover all of it."""
    positions = [position for position, one in enumerate(subjects) if one.is_class]
    affected = {tuple(hit.parts[position] for position in positions) for hit in hits}
    possible = 1
    for position in positions:
        possible *= len(subjects[position].parts)
    members = tuple(sorted({part.exposure.ingredient for parts in affected for part in parts}))
    is_whole = len(affected) == possible
    reach = "It holds for the whole class." if is_whole else sentence(f"it holds for {', '.join(members)}.")
    return alert.but(
        drugs=tuple(
            one.drug.name if one.is_class else name for one, name in zip(subjects, alert.drugs, strict=True)
        ),
        effect=f"{alert.effect} {reach}",
        whole_class=is_whole,
        members=members,
    )


def _allergy_alert(allergy: Allergy, subject: Subject) -> Alert | None:
    reactions = [
        (found, part)
        for allergen in allergy.allergens
        for part in subject.parts
        if (found := allergies.reaction(allergen, part.exposure.ingredient))
    ]
    # Of equals, the allergen itself is shown, and not what it cross-reacts with.
    reactions.sort(key=lambda one: one[0].match == "cross-reaction")
    hits = [_Hit(found.finding, (part,), (part.exposure.ingredient,)) for found, part in reactions]
    alert = _alert("allergy", (subject,), hits)
    if alert is None:
        return None
    match = next(found.match for found, _ in reactions if found.finding.rule == alert.rule)
    return alert.but(allergy=allergy.input, match=match)
