"""Finding the files of a terminology's release, which comes as a zip file or a folder."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import polars as pl

from rxlucid.core.errors import InputError

LARGEST_UNPACKED = 30 * 10**9  # Bytes. All of OMOP's vocabularies come to about a third of that.


def stem(path: PurePath) -> str:
    """`rrf/RxnConso.RRF.gz` is `RXNCONSO`."""
    return path.name.partition(".")[0].upper()


@contextmanager
def release_files(path: Path, wanted: Callable[[PurePath], bool]) -> Iterator[dict[str, Path]]:
    """The wanted files by `stem`: of a folder, of a zip file, or beside the one file given."""
    with TemporaryDirectory() as scratch:
        if path.suffix.lower() == ".zip":
            found = _unpacked(path, wanted, Path(scratch))
        elif path.is_dir():
            found = [one for depth in ("*", "*/*", "*/*/*") for one in path.glob(depth)]
        else:
            found = [*path.parent.iterdir(), path] if wanted(path) else []
        # RxNorm's full release holds a second, smaller copy further down.
        by_depth = sorted(
            (one for one in found if wanted(one) and one.is_file()), key=lambda one: -len(one.parts)
        )
        try:
            yield {stem(one): one for one in by_depth}
        except (pl.exceptions.PolarsError, OSError) as error:
            cause = f"cannot be read ({str(error).splitlines()[0]})"
            raise InputError(cause, file=path, fix="Use the files as they were released.") from None


def _unpacked(path: Path, wanted: Callable[[PurePath], bool], folder: Path) -> list[Path]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [one for one in archive.infolist() if wanted(PurePath(one.filename))]
            if sum(one.file_size for one in members) > LARGEST_UNPACKED:
                raise InputError(f"unpacks to more than {LARGEST_UNPACKED // 10**9} GB", file=path)
            return [Path(archive.extract(one, folder)) for one in members]
    except (zipfile.BadZipFile, zlib.error, OSError, RuntimeError, NotImplementedError) as error:
        raise InputError(f"cannot be unpacked ({error})", file=path, fix="Download it again.") from None
