"""The models, by the name that `--model` takes."""

from typing import Any

from rxlucid.core.errors import InputError
from rxlucid.recommend.models.base import Network
from rxlucid.recommend.models.lucid import Lucid
from rxlucid.recommend.models.premier import Premier

MODELS: dict[str, type[Network[Any, Any]]] = {"lucid": Lucid, "premier": Premier}


def model_named(name: str) -> type[Network[Any, Any]]:
    if name not in MODELS:
        raise InputError(f"there is no model {name!r}", fix=f"Use one of: {', '.join(MODELS)}.")
    return MODELS[name]
