"""`rxlucid knowledge`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rxlucid.cli.output import JsonFlag, aligned, note, print_json
from rxlucid.core.terminal import printable

if TYPE_CHECKING:
    from rxlucid.api.knowledge import Source

_NAMES_SHOWN = 8


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True)
    group.command()(add)
    group.command("list")(list_sources)
    group.command()(remove)
    about = "Manage a site's own interaction tables and terminologies.\n\nExample: rxlucid knowledge list"
    app.add_typer(group, name="knowledge", help=about)


def add(
    kind: Annotated[
        str, typer.Argument(help="ddinter, twosides, pairs, overrides, rxnorm, ndc-atc or omop.")
    ],
    paths: Annotated[list[Path], typer.Argument(help="The table's files, or their folder.")],
    name: Annotated[str | None, typer.Option(help="What alerts call it. It replaces its namesake.")] = None,
    version: Annotated[str | None, typer.Option(help="The table's version, which alerts name too.")] = None,
    severity: Annotated[str | None, typer.Option(help="The severity of pairs that have none.")] = None,
    drug_atc: Annotated[
        Path | None, typer.Option(help="TWOSIDES: the compounds' ATC codes, if not drug-atc.csv beside it.")
    ] = None,
    top40: Annotated[
        bool, typer.Option("--top40", help="TWOSIDES: only the benchmark's 40 effects, which are the rarest.")
    ] = False,
    atc_level: Annotated[
        int | None, typer.Option(min=1, max=5, help="TWOSIDES: pair ATC classes of this level, not drugs.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Read a table and keep it for every later check.

    Example: rxlucid knowledge add ddinter downloads/ --version 2.0
    """
    from rxlucid.api import knowledge

    source = knowledge.add(
        kind,
        *paths,
        name=name,
        version=version,
        severity=severity,
        drug_atc=drug_atc,
        top40=top40,
        atc_level=atc_level,
    )
    _print([source], json)
    if unknown := source.coverage.get("unknown_names"):
        shown = "; ".join(unknown[:_NAMES_SHOWN]) + ("; ..." if len(unknown) > _NAMES_SHOWN else "")
        note(printable(f"Names that we do not know match only as they are spelt ({len(unknown)}): {shown}"))
    for cause, count in source.coverage.get("skipped_rows", {}).items():
        note(f"Rows left out ({count:,}): {cause}.")


def list_sources(json: JsonFlag = False) -> None:
    """Show each source with its version and coverage.

    Example: rxlucid knowledge list --json
    """
    from rxlucid.api import knowledge
    from rxlucid.drugs import store

    _print(knowledge.sources(), json)
    note(f"Added tables are kept in {store.folder()}")


def remove(name: Annotated[str, typer.Argument(help="The name that `knowledge list` shows.")]) -> None:
    """Remove an added table.

    Example: rxlucid knowledge remove ddinter
    """
    from rxlucid.api import knowledge

    knowledge.remove(name)
    note(f"Removed {name}.")


def _print(sources: list[Source], json: bool) -> None:
    if json:
        print_json(sources)
        return
    rows = [[one.name, one.kind, one.version, _coverage(one.coverage)] for one in sources]
    print(aligned([["name", "kind", "version", "coverage"], *rows]))


def _coverage(coverage: dict[str, Any]) -> str:
    counts = {what: len(value) if isinstance(value, list) else value for what, value in coverage.items()}
    return ", ".join(
        f"{what.replace('_', ' ')} {count:,}" for what, count in counts.items() if isinstance(count, int)
    )
