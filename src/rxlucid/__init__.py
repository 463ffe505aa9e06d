"""rxlucid follows a prescription from the chart to the label."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that a program that only reads directions never pays for PyTorch.
_HOMES = {
    "InputError": "core.errors",
    "Cohort": "records.cohort",
    "read_cohort": "records.readers.patients",
    "write_cohort": "records.writing",
    "simulate": "api.simulate",
    "import_cohort": "api.importing",
    "describe": "api.describe",
    "Recommender": "api.recommender",
    "train": "api.recommender",
    "load": "api.recommender",
    "evaluate": "api.recommender",
    "compare": "api.compare",
    "simplify": "api.sig",
    "check": "api.check",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rxlucid' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"rxlucid.{_HOMES[name]}"), name)
    return value
