"""Models and files that go along with a job, since a worker need not share the client's disk."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, Protocol, TypeVar

from rxlucid.core.files import PathLike


class Saveable(Protocol):
    def save(self, path: PathLike) -> None: ...


Model = TypeVar("Model", bound=Saveable)


@dataclass(frozen=True)
class CarriedModel(Generic[Model]):
    """It travels as the files of its folder, and is opened on the other side as any saved model is."""

    model: Model
    load: Callable[[Path], Model]

    def __reduce__(self) -> tuple[Any, ...]:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, "model")
            self.model.save(folder)
            return _arrived_model, ({path.name: path.read_bytes() for path in folder.iterdir()}, self.load)


@dataclass(frozen=True)
class CarriedFile:
    """On the other side it opens a temporary copy, while messages still name the user's path."""

    path: PathLike
    copy: "TemporaryDirectory[str] | None" = None  # Removed along with this object.

    def __fspath__(self) -> str:
        return str(Path(self.copy.name, Path(self.path).name) if self.copy else self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived_file, (str(self.path), Path(self).read_bytes())


def _folder_of(files: dict[str, bytes]) -> "TemporaryDirectory[str]":
    from distributed import get_worker

    try:
        parent = get_worker().local_directory  # Dask clears a killed worker's when the next one starts.
    except ValueError:  # This is the client.
        parent = None
    scratch = TemporaryDirectory(dir=parent)
    for name, content in files.items():
        Path(scratch.name, name).write_bytes(content)
    return scratch


def _arrived_model(files: dict[str, bytes], load: Callable[[Path], Model]) -> CarriedModel[Model]:
    with _folder_of(files) as folder:
        return CarriedModel(load(Path(folder)), load)


def _arrived_file(path: str, content: bytes) -> CarriedFile:
    return CarriedFile(path, _folder_of({Path(path).name: content}))
