"""The models, by the name that `--model` takes."""

from typing import Any

from rxlucid.core.errors import InputError
from rxlucid.recommend.models.base import Network
from rxlucid.recommend.models.counting import Frequent, Repeat
from rxlucid.recommend.models.dmnc import Dmnc
from rxlucid.recommend.models.gamenet import Gamenet
from rxlucid.recommend.models.leap import Leap
from rxlucid.recommend.models.logistic import Logistic
from rxlucid.recommend.models.lucid import Lucid
from rxlucid.recommend.models.premier import Premier
from rxlucid.recommend.models.retain import Retain

MODELS: dict[str, type[Network[Any, Any]]] = {
    "lucid": Lucid,
    "premier": Premier,
    "retain": Retain,
    "gamenet": Gamenet,
    "dmnc": Dmnc,
    "leap": Leap,
    "logistic": Logistic,
    "repeat": Repeat,
    "frequent": Frequent,
}
WITHOUT = "-without-"
ABLATIONS = [
    *(f"{name}{WITHOUT}{part}" for name, kind in MODELS.items() for part in kind.parts),
    f"premier{WITHOUT}history-graphs",
]


def model_named(name: str) -> tuple[type[Network[Any, Any]], tuple[str, ...]]:
    """A model, and the parts that a name such as `premier-without-history-graphs` takes out of it."""
    base, is_ablation, listed = name.partition(WITHOUT)
    if base not in MODELS:
        raise InputError(f"there is no model {name!r}", fix=f"Use one of: {', '.join(MODELS)}.")
    kind, without = MODELS[base], tuple(listed.split("-")) if is_ablation else ()
    if not set(without) <= set(kind.parts):
        raise InputError(
            f"there is no model {name!r}", fix=f"Its parts are: {', '.join(kind.parts) or 'none'}."
        )
    return kind, without
