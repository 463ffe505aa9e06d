"""The paper's pipeline: translate, check, back off, normalise; and suggestions where the grammar stops."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rapidfuzz import fuzz

from rxlucid.core.memory import collector_paused
from rxlucid.directions.engine import LONGEST_LABEL, Result, read_direction
from rxlucid.directions.grammar import Role
from rxlucid.directions.translate.checks import (
    changed_components,
    invented_numbers,
    keeps_what_was_understood,
    only_unknown_words,
)
from rxlucid.directions.translate.normalise import normalise
from rxlucid.directions.translate.tokens import label_words, read_source, scanned

if TYPE_CHECKING:
    from rxlucid.directions.translate.translator import Translator

BEAM = 5
MOST_UNKNOWN_WORDS = 4  # With more, too little was understood to check a suggestion against.
LEAST_LIKENESS = 65  # From 0 to 100, between an unknown word and the word that mends it.


@dataclass
class Translated(Result):
    """A result that the translator had a go at."""

    suggested_by: str | None = None  # "model" or "rules", where there is a suggestion.
    flagged: tuple[str, ...] = ()  # Why the translator's text was turned down.


class Job(NamedTuple):
    """The grammar's result, and what it was read with."""

    result: Result
    drug: str | None = None
    locale: str = "us"
    weight: float | None = None
    is_text: bool = True  # Of a FHIR structure, the grammar's label is translated.

    @property
    def wording(self) -> str:
        return self.result.source if self.is_text else self.result.text or ""

    def key(self) -> tuple[object, ...]:
        return self.wording, *self[1:]

    def read(self, label: str, drug: str | None = None) -> Result:
        """A label has to say everything itself, so by default it is read without the drug."""
        return read_direction(label, self.locale, drug, None, self.weight)

    def unknown_words(self, text: str) -> list[str]:
        return [term.text for term in scanned(text, self.locale)[0] if term.kind == "UNKNOWN"]


def flags(job: Job, label: str) -> list[str]:
    """What the checks hold against a label for a direction that the grammar read; empty if nothing."""
    if len(label) > LONGEST_LABEL:
        return ["length"]
    numbers = ["numbers"] if invented_numbers(job.result, label, job.locale) else []
    return numbers + changed_components(job.result, job.read(label))


def can_suggest(job: Job) -> bool:
    """Never for a conflict, an ambiguity or a stop that comes from the drug."""
    result = job.result
    if (
        result.ok
        or not only_unknown_words(result)
        or not any(one.dose or one.per_day for one in result.steps)
    ):
        return False
    return 0 < len(job.unknown_words(job.wording)) <= MOST_UNKNOWN_WORDS


def _loses_a_word(job: Job, label: str) -> bool:
    """Whether a word that the grammar could not place is neither kept nor mended into one like it."""
    source = read_source(job.result.source, None, job.locale)
    unread = [word for word, role in zip(source.words, source.roles, strict=True) if role == Role.PROBLEM]
    written = Counter(read_source(label, None, job.locale).words) | Counter(label_words(label))
    spare = written - (Counter(source.words) - Counter(unread))

    def survives(word: str) -> bool:
        return word in written or (
            word.isalpha() and any(fuzz.ratio(word, one) >= LEAST_LIKENESS for one in spare)
        )

    return not all(survives(word) for word in unread if word[0].isalnum())


def _is_fit_to_suggest(job: Job, label: str) -> bool:
    source = job.result
    unknown, kept = set(job.unknown_words(source.source)), set(job.unknown_words(label))
    return (
        kept <= unknown
        and not invented_numbers(source, label, job.locale)
        and keeps_what_was_understood(source, job.read(label), len(unknown - kept))
        and only_unknown_words(job.read(label, job.drug))  # A mended word may not fit the drug.
        and not _loses_a_word(job, label)
    )


@collector_paused()
def run_pipeline(
    jobs: Sequence[Job], load: Callable[[], "Translator"], *, labels: bool = True, beam: int = BEAM
) -> list[Result]:
    """Results in the order of the jobs. With `labels` off, the translator only suggests.

    Greedy search goes first. Where its text fails, each label of a beam is tried in turn, and where all fail
    the grammar's own text stands. `load` is called only if there is work for a network.
    """
    keys = [job.key() if (labels if job.result.ok else can_suggest(job)) else None for job in jobs]
    # A pharmacy's files repeat their commonest directions, and each is worked on once.
    distinct = {key: job for key, job in zip(keys, jobs, strict=True) if key}
    verdicts = (
        dict(zip(distinct, _verdicts(list(distinct.values()), load(), beam), strict=True)) if distinct else {}
    )
    return [
        Translated(**vars(job.result) | verdicts[key]) if key else job.result
        for key, job in zip(keys, jobs, strict=True)
    ]


def _verdicts(jobs: list[Job], translator: "Translator", beam: int) -> list[dict[str, Any]]:
    """For each job, the fields of its result that change."""
    sources = [read_source(job.wording, job.drug, job.locale) for job in jobs]
    verdicts: list[dict[str, Any]] = [{} for _ in jobs]
    waiting = list(range(len(jobs)))
    for size in sorted({1, beam}):
        found = translator.translate([sources[place] for place in waiting], size)
        for place, labels in zip(waiting, found, strict=True):
            verdicts[place] = _verdict(jobs[place], labels, translator.card.normalise)
        waiting = [place for place in waiting if not verdicts[place].keys() & {"text", "suggestion"}]
    return verdicts


def _verdict(job: Job, labels: list[str], normalised: bool) -> dict[str, Any]:
    if not job.result.ok:
        if suggestion := next((label for label in labels if _is_fit_to_suggest(job, label)), None):
            return {"suggestion": suggestion, "suggested_by": "model"}
        return {"suggested_by": "rules" if job.result.suggestion else None}
    label = next((label for label in labels if not flags(job, label)), None)
    if label is None:
        return {"flagged": tuple(flags(job, labels[0])) if labels else ("length",)}
    plain = normalise(label, job.drug, job.locale) if normalised else label
    # What is printed is what was checked.
    return {"text": plain if plain == label or not flags(job, plain) else label, "engine": "model"}
