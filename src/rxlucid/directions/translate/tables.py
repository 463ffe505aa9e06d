"""Evaluations and studies as Markdown tables, which read well in a terminal too."""

from collections.abc import Iterable, Mapping, Sequence

from rxlucid.directions.translate.evaluation import SHORT, Evaluation, Scores
from rxlucid.directions.translate.study import Study

GENERATED = (
    "Generated data: these figures say nothing about real directions, and cannot be set beside the paper's."
)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*body, strict=True)]
    body.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in body)


def _points(value: float | None, deviation: float | None = None) -> str:
    if value is None:
        return "unavailable"
    return f"{value:.1f}" + ("" if deviation is None else f" ± {deviation:.1f}")


def _scores(title: str, rows: Mapping[str, Scores | None]) -> str:
    return _table(
        (title, "Pairs", "BLEU", "BLEU, any case", "METEOR", "Exact"),
        (
            (
                name,
                f"{one.pairs:,}",
                *map(_points, (one.bleu, one.bleu_any_case, one.meteor)),
                f"{one.exact_match:.1%}",
            )
            for name, one in rows.items()
            if one
        ),
    )


def _by_length(figures: Evaluation) -> dict[str, Scores | None]:
    return {
        "translator": figures,
        f"under {SHORT} words": figures.short,
        f"{SHORT} words or more": figures.long,
    }


def _shares(figures: Evaluation) -> str:
    rows = {
        "same meaning as the reference": figures.same_meaning,
        "flagged by the number check": figures.flagged_by_numbers,
        "flagged by the component check": figures.flagged_by_components,
        "of all, sources that the grammar stops": figures.unreadable_sources,
        "labelled in the translator's own text": figures.accepted,
    }
    return _table(("Translations", "Share"), ((name, f"{value:.1%}") for name, value in rows.items()))


def _notes(figures: Evaluation) -> str:
    notes = [f"Pairs: {figures.split}. Beam: {figures.beam}. sacreBLEU: `{figures.signature}`"]
    if figures.meteor_unavailable:
        notes.append(f"METEOR is unavailable without WordNet. Run: `{figures.meteor_unavailable}`")
    return "\n".join(notes + [GENERATED] * figures.generated)


def evaluation_text(figures: Evaluation) -> str:
    rows = _by_length(figures) | {
        "sig --engine model": figures.pipeline,
        "rule baseline": figures.rule_baseline,
    }
    return "\n\n".join((_scores("Text", rows), _shares(figures), _notes(figures)))


def study_text(study: Study) -> str:
    best, ensemble = study.settings, study.ensemble
    systems = [
        (
            one.model,
            one.embeddings,
            _points(one.bleu, one.bleu_deviation),
            _points(one.meteor, one.meteor_deviation),
            f"{one.exact_match:.1%}",
            *("" if p is None else f"{p:.3f}" for p in (one.p_against_best, one.p_against_random)),
        )
        for one in study.systems
    ]
    together = (_points(ensemble.bleu), _points(ensemble.meteor), f"{ensemble.exact_match:.1%}", "", "")
    systems.append((f"{best.model}, ensemble", best.embeddings, *together))
    normalised = (
        (name, _points(one.bleu), _points(one.meteor), f"{one.changed:.1%}")
        for name, one in study.normalised_references.items()
    )
    parts = (
        f"{study.train_pairs:,} training pairs, {ensemble.pairs:,} test pairs, "
        f"{study.systems[0].seeds} seeds, width {best.width}, {best.layers} layers, "
        f"{best.epochs} epochs.\n{_notes(ensemble)}",
        _table(
            ("Model", "Embeddings", "BLEU", "METEOR", "Exact", "p, against best", "p, against random"),
            systems,
        ),
        "The best system is chosen on validation pairs. The tables below are for its ensemble.",
        _scores("Stages", study.stages),
        _table(("Against normalised references", "BLEU", "METEOR", "Changed by normalising"), normalised),
        _scores("Length", _by_length(ensemble)),
        _shares(ensemble),
    )
    return "\n\n".join(parts)
