"""rxlucid follows a prescription from the chart to the label."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rxlucid.api.check import check as check
    from rxlucid.api.compare import compare as compare
    from rxlucid.api.describe import describe as describe
    from rxlucid.api.exporting import export_meds as export_meds
    from rxlucid.api.importing import import_cohort as import_cohort
    from rxlucid.api.recommend_runs import recommend_files as recommend_files
    from rxlucid.api.recommend_runs import stream_files as stream_files
    from rxlucid.api.recommender import Recommender as Recommender
    from rxlucid.api.recommender import evaluate as evaluate
    from rxlucid.api.recommender import load as load
    from rxlucid.api.recommender import train as train
    from rxlucid.api.sig import simplify as simplify
    from rxlucid.api.sig_runs import simplify_files as simplify_files
    from rxlucid.api.simulate import simulate as simulate
    from rxlucid.core.errors import InputError as InputError
    from rxlucid.records.cohort import Cohort as Cohort
    from rxlucid.records.readers.patients import read_cohort as read_cohort
    from rxlucid.records.writing import write_cohort as write_cohort

__version__ = "0.1.0"

# PyTorch reads this as it loads. Its idle threads otherwise spin for so long that, when two of them share a
# core, a network runs up to twenty times as slowly.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "600")

# Loaded on first use, so that a program that only reads directions never pays for PyTorch.
_HOMES = {
    "InputError": "core.errors",
    "Cohort": "records.cohort",
    "read_cohort": "records.readers.patients",
    "write_cohort": "records.writing",
    "simulate": "api.simulate",
    "import_cohort": "api.importing",
    "export_meds": "api.exporting",
    "describe": "api.describe",
    "Recommender": "api.recommender",
    "train": "api.recommender",
    "load": "api.recommender",
    "evaluate": "api.recommender",
    "recommend_files": "api.recommend_runs",
    "stream_files": "api.recommend_runs",
    "compare": "api.compare",
    "simplify": "api.sig",
    "simplify_files": "api.sig_runs",
    "check": "api.check",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rxlucid' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"rxlucid.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
