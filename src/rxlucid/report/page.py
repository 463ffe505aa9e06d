"""Rendering a template as one page that needs no other file and no network."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rxlucid import __version__
from rxlucid.core.files import PathLike, write_bytes


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("rxlucid.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_page(path: PathLike, template: str, **values: Any) -> None:
    """Fill a template that extends base.html."""
    with write_bytes(path) as stream:
        for piece in _templates().get_template(template).generate(version=__version__, **values):
            stream.write(piece.encode())
