"""An evaluation as rows of text, for the terminal and for pages."""

from rxlucid.recommend.metrics import Evaluation

_METRICS = {
    "jaccard": "Jaccard",
    "f1": "F1",
    "pr_auc": "PR-AUC",
    "ddi_rate": "Interaction rate",
    "prescribed_ddi_rate": "Interaction rate, as prescribed",
    "dscore_jaccard": "DScore (Jaccard)",
    "dscore_f1": "DScore (F1)",
    "dscore_pr_auc": "DScore (PR-AUC)",
    "medications_per_visit": "Drugs a visit",
    "prescribed_per_visit": "Drugs a visit, as prescribed",
    "missed": "Missed a visit",
    "extra": "Extra a visit",
}
LABELS = _METRICS | {
    "jaccard_sd": "Jaccard SD",
    "error_published": "Error, own scores",
    "error_tuned": "Error, calibrated",
    "train_seconds": "Training seconds",
    "train_visits_per_s": "Trained visits a second",
    "predict_visits_per_s": "Scored visits a second",
    "peak_mb": "Peak MB",
}


def figure_rows(evaluation: Evaluation) -> list[list[str]]:
    """A header, then a row a metric."""
    groups = (evaluation, evaluation.first_visits, evaluation.later_visits, evaluation.before_safety_step)
    counts = [f"{group.visits:,}" for group in groups]
    rows = [
        ["", "All visits", "95% interval", "First visits", "Later visits", "Before safety step"],
        ["Visits", counts[0], "", *counts[1:]],
    ]
    for name, label in _METRICS.items():
        digits = 4 if "ddi" in name else 3
        values = [
            "n/a" if (value := getattr(group, name)) is None else f"{value:.{digits}f}" for group in groups
        ]
        interval = " to ".join(f"{bound:.{digits}f}" for bound in (evaluation.intervals or {}).get(name, ()))
        rows.append([label, values[0], interval, *values[1:]])
    return rows
