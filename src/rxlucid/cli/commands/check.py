"""`rxlucid check`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rxlucid.cli.output import JsonFlag, StrictFlag, aligned, print_json
from rxlucid.core.errors import InputError
from rxlucid.core.memory import collector_paused
from rxlucid.core.terminal import printable

if TYPE_CHECKING:
    from rxlucid.drugs.alerts import Alert, CheckResult

_INDENT = "    "


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    drugs: Annotated[list[str] | None, typer.Argument(help="Names, brands, order strings or codes.")] = None,
    allergy: Annotated[
        list[str] | None, typer.Option(help="An ingredient, brand or class, or NKDA. Repeat it for more.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="A file with a JSON array of names a line.")] = None,
    min_severity: Annotated[
        str, typer.Option(help="The least to show: minor, moderate, major or contraindicated.")
    ] = "minor",
    overrides: Annotated[Path | None, typer.Option(help="A table that regrades or silences pairs.")] = None,
    json: JsonFlag = False,
    strict: StrictFlag = False,
) -> None:
    """Screen a list of drugs for interactions, allergies and duplicates.

    Example: rxlucid check "Coumadin 5 mg" ibuprofen Augmentin --allergy PCN
    """
    from rxlucid.api import check as api

    if bool(drugs) == bool(file):
        raise InputError("give drugs or --file, and not both", fix="Try: rxlucid check warfarin ibuprofen")
    if file:
        results = api.check_file(file, allergy or None, min_severity=min_severity, overrides=overrides)
    else:
        results = iter(
            [api.check(drugs or [], allergy or None, min_severity=min_severity, overrides=overrides)]
        )
    has_findings = False

    def watched() -> Iterator[CheckResult]:
        nonlocal has_findings
        for result in results:
            has_findings |= bool(result.alerts or result.unchecked)
            yield result

    with collector_paused():
        if json:
            print_json(watched())
        else:
            for number, result in enumerate(watched(), start=1):
                print(f"List {number}\n{_report(result)}\n" if file else _report(result))
    if strict and has_findings:
        raise typer.Exit(1)


def _report(result: CheckResult) -> str:
    rows = [
        [drug.input, " / ".join(drug.ingredients) or "-", drug.route or "", drug.status.replace("_", " ")]
        for drug in result.drugs
    ]
    blocks = [aligned(rows)] if rows else []
    blocks += map(_alert_block, result.alerts)
    if result.unchecked:
        blocks.append("\n".join(printable(f"UNCHECKED  {one.input}: {one.why}") for one in result.unchecked))
    return "\n\n".join([*blocks, _summary(result)])


@lru_cache(maxsize=2**16)
def _alert_block(alert: Alert) -> str:
    return "\n".join(map(printable, _alert_lines(alert)))


def _alert_lines(alert: Alert) -> Iterator[str]:
    yield f"{alert.severity.upper()} {alert.kind}: {' + '.join(alert.drugs)}"
    yield _INDENT + alert.effect
    yield _INDENT + alert.advice
    for remark in alert.also:
        yield f"{_INDENT}Also ({remark.severity}): {remark.effect}"
    yield f"{_INDENT}Source: {alert.source}"


def _summary(result: CheckResult) -> str:
    count = len(result.alerts)
    found = f"{count or 'No'} alert{'' if count == 1 else 's'}"
    remarks = [
        f"{found} among what could be checked." if result.unchecked else f"{found}.",
        f"Below the least severity: {result.below_min_severity}." if result.below_min_severity else "",
        f"Silenced by the site: {result.silenced}." if result.silenced else "",
        "" if result.allergies_given else "No allergies were given.",
    ]
    return f"{' '.join(filter(None, remarks))}\n{result.not_screened}"
