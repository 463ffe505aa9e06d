"""From files of patients to their recommendations, a part at a time, here or on a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass

from rxlucid.api.cluster import Scheduler, workers_at
from rxlucid.api.cluster.carried import CarriedModel
from rxlucid.api.many_files import Files, list_files
from rxlucid.api.patient_files import PATIENT_KINDS, parts_of, read_together
from rxlucid.api.recommender import ReasonCount, Recommender, load
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, is_stream, write_bytes
from rxlucid.learning.model_folder import require_outside_model
from rxlucid.recommend.answers import EVENTS_AT_ONCE
from rxlucid.recommend.results import JsonLines, Recommendation
from rxlucid.records.cohort import Cohort


def recommend_files(
    model: Recommender | PathLike,
    files: Files,
    output: PathLike,
    *,
    reasons: ReasonCount = 2,
    min_severity: str = "minor",
    scheduler: Scheduler = None,
) -> None:
    """Write a JSON line for each patient of these paths, folders or patterns, whole or not at all.

    `scheduler` is the address of a Dask scheduler, or a Dask client.
    """
    if not isinstance(model, Recommender):
        require_outside_model(output, model)
    Answering.of(model, reasons, min_severity).write_json(files, output, scheduler)


def stream_files(
    model: Recommender | PathLike,
    files: Files,
    *,
    reasons: ReasonCount = 2,
    min_severity: str = "minor",
    scheduler: Scheduler = None,
) -> Iterator[Recommendation]:
    """As `Recommender.stream`, for what `recommend_files` takes."""
    return Answering.of(model, reasons, min_severity).stream(files, scheduler)


@dataclass(frozen=True)
class Answering:
    """The jobs: a part's answers as objects, or as JSON."""

    carried: CarriedModel[Recommender]
    reasons: ReasonCount
    min_severity: str

    @classmethod
    def of(cls, model: Recommender | PathLike, reasons: ReasonCount, min_severity: str) -> "Answering":
        recommender = model if isinstance(model, Recommender) else load(model)
        return cls(CarriedModel(recommender, load), reasons, min_severity)

    def _answers(self, part: Cohort) -> list[Recommendation]:
        return self.carried.model.recommend(part, reasons=self.reasons, min_severity=self.min_severity)

    def _json(self, part: Cohort) -> Iterator[JsonLines]:
        return self.carried.model.json_lines(part, reasons=self.reasons, min_severity=self.min_severity)

    def stream(self, files: Files, scheduler: Scheduler) -> Iterator[Recommendation]:
        paths = list_files(files, PATIENT_KINDS)
        with workers_at(scheduler) as workers:
            yield from workers.chained(self._answers, parts_of(paths, workers))

    def write_json(self, files: Files, output: PathLike, scheduler: Scheduler) -> bool:
        """Whether any answer needs attention."""
        if file_kind(output) not in (".jsonl", ".ndjson", ".json") and not is_stream(output):
            raise InputError("cannot hold this output", file=output, fix="Use .jsonl.")
        paths, needs_attention = list_files(files, PATIENT_KINDS, output), False
        with workers_at(scheduler) as workers, write_bytes(output) as stream:
            for lines in workers.chained(self._json, parts_of(paths, workers)):
                stream.write(lines)
                needs_attention |= lines.needs_attention
        return needs_attention

    def write_page(self, files: Files, output: PathLike, scheduler: Scheduler) -> bool:
        """Whether any answer needs attention."""
        from rxlucid.report.recommendations import write_recommendations

        paths, needs_attention = list_files(files, PATIENT_KINDS, output), False

        def noted(answer: Recommendation) -> Recommendation:
            nonlocal needs_attention
            needs_attention |= answer.needs_attention
            return answer

        with workers_at(scheduler) as workers:
            cohort = read_together(paths, workers)
            answers = workers.chained(self._answers, cohort.parts(EVENTS_AT_ONCE))
            write_recommendations(
                output, cohort, map(noted, answers), self.carried.model.model, self.min_severity
            )
        return needs_attention
