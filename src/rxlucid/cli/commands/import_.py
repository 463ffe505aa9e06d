"""`rxlucid import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rxlucid.cli.output import JsonFlag, note, print_json
from rxlucid.core.errors import InputError

_TABLES, _ONE_FORMAT = "For tables", "For one format"


def register(app: typer.Typer) -> None:
    app.command("import")(import_)


def import_(
    format: Annotated[
        Literal["mimic3", "mimic4", "omop", "fhir", "meds", "table"],
        typer.Argument(metavar="FORMAT", help="mimic3, mimic4, omop, fhir, meds or table."),
    ],
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Files or folders.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The cohort: .jsonl, .jsonl.gz or .parquet.")
    ],
    level: Annotated[
        Literal["ingredient", "atc3", "atc4"] | None,
        typer.Option(help="What a drug becomes.", show_default="ingredient"),
    ] = None,
    min_visits: Annotated[
        int | None, typer.Option(help="Leave out patients with fewer.", show_default="1")
    ] = None,
    visit_by: Annotated[
        Literal["day", "month", "year"] | None,
        typer.Option(help="Make one visit of each period, in place of the source's."),
    ] = None,
    labs: Annotated[
        bool | None, typer.Option("--labs/--no-labs", help="Keep high and low results.", show_default="labs")
    ] = None,
    same_day_labs: Annotated[
        bool, typer.Option("--same-day-labs", help="Labs with no clock time came before that day's orders.")
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="Name a column: patient, visit, date, diagnosis, procedure, drug, drug_code, route, "
            "lab, allergy, ignore and more. Repeatable.",
            rich_help_panel=_TABLES,
        ),
    ] = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="A cell that means no value, such as -9. Repeatable.",
            rich_help_panel=_TABLES,
        ),
    ] = None,
    date_order: Annotated[
        Literal["day-first", "month-first"] | None,
        typer.Option(help="How to read 03/04/2024.", rich_help_panel=_TABLES),
    ] = None,
    split_on: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="All that divides the codes in a cell.", rich_help_panel=_TABLES),
    ] = None,
    one_visit: Annotated[
        bool,
        typer.Option("--one-visit", help="All of a patient's rows are one visit.", rich_help_panel=_TABLES),
    ] = False,
    fill_down: Annotated[
        bool | None,
        typer.Option(
            "--fill-down/--no-fill-down",
            help="A row with no patient goes on from the one above, as under merged cells.",
            show_default=False,
            rich_help_panel=_TABLES,
        ),
    ] = None,
    preset: Annotated[
        Literal["paper"] | None,
        typer.Option(
            help="MIMIC: the choices behind the PREMIER paper's Table 2.", rich_help_panel=_ONE_FORMAT
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TABLE", help="MIMIC, OMOP: do without a table. Repeatable.", rich_help_panel=_ONE_FORMAT
        ),
    ] = None,
    id_system: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="FHIR: take patient_id from this identifier system.",
            rich_help_panel=_ONE_FORMAT,
        ),
    ] = None,
    carry_conditions: Annotated[
        bool,
        typer.Option(help="FHIR: count a lasting condition at later visits.", rich_help_panel=_ONE_FORMAT),
    ] = True,
    code_pattern: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=REGEX", help="MEDS: what your codes are. Repeatable.", rich_help_panel=_ONE_FORMAT
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn an export of health records into a cohort, and say what was kept and dropped.

    Example: rxlucid import table diagnoses.csv prescriptions.xlsx -o cohort.jsonl

    Example: rxlucid import mimic3 mimic-iii-clinical-database-1.4 --preset paper -o cohort.jsonl
    """
    from rxlucid.api.importing import import_cohort
    from rxlucid.cli.cohort_text import import_lines

    is_piped = str(output) == "-"
    if is_piped and as_json:
        raise InputError("the cohort and --json cannot share standard output", fix="Give -o a file.")
    imported = import_cohort(
        format,
        sources,
        output,
        level=level,
        min_visits=min_visits,
        preset=preset,
        visit_by=visit_by,
        date_order=date_order,
        labs=labs,
        same_day_labs=same_day_labs,
        missing=missing or (),
        without=without or (),
        columns=_by_role("--column", column),
        one_visit=one_visit,
        fill_down=fill_down,
        split_on=split_on,
        id_system=id_system,
        carry_conditions=carry_conditions,
        code_patterns=_by_role("--code-pattern", code_pattern),
    )
    summary = imported.summary
    if as_json:
        print_json([summary.to_dict()])
        return
    heading = (
        f"Wrote {summary.patients:,} patient{'s' * (summary.patients != 1)} "
        f"with {summary.visits:,} visit{'s' * (summary.visits != 1)} to {output}."
    )
    (note if is_piped else print)("\n".join([heading, "", *import_lines(summary)]))


def _by_role(option: str, pairs: list[str] | None) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for pair in pairs or ():
        role, _, value = pair.partition("=")
        if not value:
            raise InputError(
                f"{option} is {pair!r}", fix="Write a role, = and its value, as in diagnosis=DX."
            )
        roles.setdefault(role.strip().lower().replace("-", "_"), []).append(value)
    return roles
