"""Scoring a translator on pairs, stage by stage."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from rxlucid.core.files import PathLike
from rxlucid.core.memory import collector_paused
from rxlucid.core.tables import write_table
from rxlucid.directions.engine import Result, read_direction
from rxlucid.directions.translate import metrics
from rxlucid.directions.translate.checks import changed_components, invented_numbers
from rxlucid.directions.translate.corpus import is_generated
from rxlucid.directions.translate.normalise import normalise
from rxlucid.directions.translate.pairs import Pair
from rxlucid.directions.translate.pipeline import BEAM, Job, run_pipeline
from rxlucid.directions.translate.tokens import Source, read_source
from rxlucid.directions.translate.translator import Found, Translator

SHORT = 12  # The paper parts directions of under 12 words from the rest.


@dataclass(frozen=True)
class Scores:
    pairs: int
    bleu: float
    bleu_any_case: float
    meteor: float | None
    exact_match: float


def score(outputs: Sequence[str], references: Sequence[str]) -> Scores:
    return Scores(
        len(outputs),
        metrics.bleu(outputs, references),
        metrics.bleu(outputs, references, lowercase=True),
        metrics.meteor(outputs, references),
        metrics.exact_match(outputs, references),
    )


@dataclass(frozen=True)
class Evaluation(Scores):
    """The first figures are for the network's own text, unchecked. Shares are of all pairs."""

    split: str
    generated: bool
    beam: int
    signature: str
    meteor_unavailable: str | None  # The command that installs it.
    same_meaning: float  # The grammar reads the output as it reads the reference.
    unreadable_sources: float  # The grammar stops these, so that no translation of them can be checked.
    flagged_by_numbers: float
    flagged_by_components: float  # With the unreadable sources.
    accepted: float  # The pipeline's label is the translator's own.
    short: Scores | None
    long: Scores | None
    pipeline: Scores
    rule_baseline: Scores


@dataclass(frozen=True)
class _Remembering(Translator):
    """The stages of a trial ask for the same searches."""

    found: dict[tuple[Source, int], Found] = field(default_factory=dict)

    def search(self, sources: Sequence[Source], beam: int) -> list[Found]:
        fresh = [source for source in sources if (source, beam) not in self.found]
        self.found.update(zip(((source, beam) for source in fresh), super().search(fresh, beam), strict=True))
        return [self.found[source, beam] for source in sources]


class Trial:
    """One translator on one set of pairs: the text after each stage, worked out when it is first needed."""

    def __init__(
        self, translator: Translator, pairs: Sequence[Pair], beam: int = BEAM, locale: str = "us"
    ) -> None:
        self.translator, self.pairs, self.beam, self.locale = translator, pairs, beam, locale
        self.references = [pair.target for pair in pairs]
        self._searching = _Remembering(translator.card, translator.networks)

    @cached_property
    def jobs(self) -> list[Job]:
        return [
            Job(read_direction(pair.source, self.locale, pair.drug), pair.drug, self.locale)
            for pair in self.pairs
        ]

    @cached_property
    def outputs(self) -> list[str]:
        sources = [read_source(pair.source, pair.drug, self.locale) for pair in self.pairs]
        return self._searching.best(sources, self.beam)

    @cached_property
    def readings(self) -> list[Result]:
        return [job.read(output) for job, output in zip(self.jobs, self.outputs, strict=True)]

    @cached_property
    def by_numbers(self) -> list[bool]:
        pairs = zip(self.jobs, self.outputs, strict=True)
        return [bool(invented_numbers(job.result, output, self.locale)) for job, output in pairs]

    @cached_property
    def by_components(self) -> list[bool]:
        pairs = zip(self.jobs, self.readings, strict=True)
        return [bool(changed_components(job.result, reading)) for job, reading in pairs]

    @cached_property
    def results(self) -> list[Result]:
        return run_pipeline(self.jobs, lambda: self._searching, beam=self.beam)

    def backed_off(self, flagged: Sequence[bool]) -> list[str]:
        """The paper's back-off: the source as it was sent."""
        rows = zip(self.pairs, self.outputs, flagged, strict=True)
        return [pair.source if failed else output for pair, output, failed in rows]

    def normalised(self, texts: Sequence[str]) -> list[str]:
        return [normalise(text, pair.drug, self.locale) for text, pair in zip(texts, self.pairs, strict=True)]

    def labels(self, results: Sequence[Result]) -> list[str]:
        """A direction under review has no label, so its normalised source is scored, as in the paper."""
        rows = zip(results, self.pairs, strict=True)
        return [result.text or normalise(pair.source, pair.drug, self.locale) for result, pair in rows]

    def rule_baseline(self) -> list[str]:
        return self.labels([job.result for job in self.jobs])

    def _of_length(self, short: bool) -> Scores | None:
        rows = zip(self.pairs, self.outputs, strict=True)
        kept = [(output, pair.target) for pair, output in rows if (len(pair.source.split()) < SHORT) == short]
        return score(*zip(*kept, strict=True)) if kept else None

    @collector_paused()
    def evaluation(self, split: str) -> Evaluation:
        overall = score(self.outputs, self.references)
        same = [
            output == reference or not changed_components(job.read(reference), reading)
            for job, output, reading, reference in zip(
                self.jobs, self.outputs, self.readings, self.references, strict=True
            )
        ]
        return Evaluation(
            **vars(overall),
            split=split,
            generated=is_generated(self.pairs),
            beam=self.beam,
            signature=metrics.bleu_signature(),
            meteor_unavailable=metrics.METEOR_FIX if overall.meteor is None else None,
            same_meaning=share(same),
            unreadable_sources=share([not job.result.ok for job in self.jobs]),
            flagged_by_numbers=share(self.by_numbers),
            flagged_by_components=share(self.by_components),
            accepted=share([result.engine == "model" for result in self.results]),
            short=self._of_length(short=True),
            long=self._of_length(short=False),
            pipeline=score(self.labels(self.results), self.references),
            rule_baseline=score(self.rule_baseline(), self.references),
        )

    def write_sheet(self, path: PathLike, size: int, seed: int) -> None:
        """A random sample with an empty column for a person's grade."""
        rows = []
        for place in sorted(Random(seed).sample(range(len(self.pairs)), min(size, len(self.pairs)))):
            pair, result = self.pairs[place], self.results[place]
            shown = (result.text, result.status, result.engine, self.outputs[place], pair.target)
            rows.append([pair.drug, pair.source, *shown, None, None])
        names = ["drug", "source", "label", "status", "engine", "unchecked translation", "reference"]
        write_table(path, [*names, "grade (Correct, Missing or Wrong)", "comment"], rows)


def share(values: Sequence[bool]) -> float:
    return sum(values) / len(values)
