"""A saved model: weights in model.safetensors, everything else in model.json."""

import os
import re
import shutil
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import orjson
import safetensors.torch
from pydantic import BaseModel, ValidationError

from rxlucid import __version__
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, new_file, open_bytes, replacing, require_other_file
from rxlucid.learning.checkpoint import Tensors

FORMAT_VERSION = 1
CARD, WEIGHTS = "model.json", "model.safetensors"
RESTORE = "Copy the model again, or train it again."
_TELLING_BYTES = 300

Card = TypeVar("Card", bound=BaseModel)


def check_destination(path: PathLike, kind: str | None = None) -> None:
    """Refuse a place where saving would replace anything but a model of ours, of the card's own `kind`."""
    folder = Path(path)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())) and not _holds_model(folder, kind):
        cause = f"exists and is not a model folder of a {kind or 'recommender'}"
        raise InputError(cause, file=path, fix="Choose a new name.")
    if folder.resolve().is_mount():
        raise InputError("is a mount point, which cannot be replaced", file=path, fix="Name a folder in it.")


def require_outside_model(output: PathLike | None, model: PathLike) -> None:
    for name in (CARD, WEIGHTS):
        require_other_file(output, Path(model, name), "a file of the model")


def _holds_model(folder: Path, kind: str | None) -> bool:
    """By how its card begins, so that a damaged one can be trained again. Other tools use these names too."""
    try:
        with (folder / CARD).open("rb") as stream:
            start = b"".join(stream.read(_TELLING_BYTES).split()).decode(errors="replace")
    except OSError:
        return False
    if not start.startswith(("{", "[")):  # Damaged, since another tool's would be JSON too.
        return True
    found = re.search(r'"kind":"(\w+)"', start)
    return '"rxlucid_version"' in start and (found[1] if found else None) == kind


def save_model(path: PathLike, card: BaseModel, tensors: Tensors) -> None:
    check_destination(path, getattr(card, "kind", None))
    weights = safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
    header = {
        "format_version": FORMAT_VERSION,
        "rxlucid_version": __version__,
        "weights_sha256": sha256(weights).hexdigest(),
    }
    description = orjson.dumps(header | card.model_dump(mode="json"), option=orjson.OPT_INDENT_2)
    with replacing(path) as scratch:
        if Path(path).exists():  # Whatever else the user keeps in the folder stays.
            shutil.copytree(
                path,
                scratch,
                symlinks=True,
                ignore=lambda at, _: (CARD, WEIGHTS) * (Path(at) == Path(path)),
                copy_function=_link_or_copy,
            )
        scratch.mkdir(exist_ok=True)
        for name, content in ((WEIGHTS, weights), (CARD, description)):
            with new_file(scratch / name) as stream:
                stream.write(content)


def _link_or_copy(source: str, destination: str) -> None:
    """A link needs no room, and a log that is being written to stays the same file."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


def load_model(path: PathLike, card_type: type[Card]) -> tuple[Card, Tensors]:
    card_path, weights_path = Path(path) / CARD, Path(path) / WEIGHTS
    if not card_path.is_file():
        raise InputError(
            f"is not a model folder: it has no {CARD}", file=path, fix="Make one with `rxlucid train`."
        )
    try:
        with open_bytes(card_path) as stream:
            description = orjson.loads(stream.read())
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"is damaged ({error.msg})", file=card_path, line=error.lineno, fix=RESTORE
        ) from None
    version = description.get("format_version") if isinstance(description, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError("is damaged (it has no format_version)", file=card_path, fix=RESTORE)
    if version > FORMAT_VERSION:
        cause = f"has format version {version}, newer than the {FORMAT_VERSION} that this rxlucid reads"
        raise InputError(cause, file=card_path, fix="Upgrade rxlucid.")
    try:
        card = card_type.model_validate(description)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"is damaged ({'.'.join(map(str, problem['loc']))}: {problem['msg']})"
        raise InputError(cause, file=card_path, fix=RESTORE) from None
    with open_bytes(weights_path) as stream:
        weights = stream.read()
    if sha256(weights).hexdigest() != description.get("weights_sha256"):
        raise InputError(f"is damaged, or does not belong with its {CARD}", file=weights_path, fix=RESTORE)
    return card, safetensors.torch.load(weights)
