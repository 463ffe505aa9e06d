"""`rxlucid recommend`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rxlucid.cli.cluster_options import SchedulerOption
from rxlucid.cli.model_options import ModelArgument, ThreadsOption, limit_threads
from rxlucid.cli.output import JsonFlag, StrictFlag, aligned, note
from rxlucid.core.errors import InputError
from rxlucid.core.memory import collect_rarely
from rxlucid.core.terminal import printable

if TYPE_CHECKING:
    from rxlucid.recommend.results import Recommendation


def recommend(
    model: ModelArgument,
    patients: Annotated[
        list[str],
        typer.Argument(
            metavar="PATIENTS...", help=".jsonl, .json or .parquet files, a folder, a pattern or -."
        ),
    ],
    reasons: Annotated[
        str, typer.Option(metavar="N|all", help="Reasons a drug; all adds those against.")
    ] = "2",
    min_severity: Annotated[
        str, typer.Option(help="Leave out milder alerts: minor, moderate, major.")
    ] = "minor",
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with timelines.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the JSON lines, whole or not at all."),
    ] = None,
    threads: ThreadsOption = None,
    strict: StrictFlag = False,
    json: JsonFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Recommend drugs for each patient's last visit, with reasons and a safety check.

    Example: rxlucid recommend model patients.jsonl --html today.html

    Example: rxlucid recommend model patients/ -o answers.jsonl --scheduler tcp://127.0.0.1:8786
    """
    if html and (json or output):
        raise InputError(f"{'--json' if json else '-o'} and --html were both given", fix="Give one of them.")
    if not (reasons.isdecimal() or reasons.lower() == "all"):
        raise InputError(f"--reasons is {reasons!r}", fix="Give a whole number, or all.")
    limit_threads(threads)
    collect_rarely()
    from rxlucid.api.recommend_runs import Answering
    from rxlucid.learning.model_folder import require_outside_model

    require_outside_model(html or output, model)
    answering = Answering.of(model, int(reasons) if reasons.isdecimal() else "all", min_severity)
    if answering.carried.model.card.simulated:
        note("This model was trained on simulated patients. Do not use it for care.")
    if html:
        needs_attention = answering.write_page(patients, html, scheduler)
    elif json or output:
        needs_attention = answering.write_json(patients, output or "-", scheduler)
    else:
        needs_attention = print_recommendations(answering.stream(patients, scheduler), min_severity)
    if html or (output and str(output) != "-"):
        note(f"Wrote {html or output}")
    raise typer.Exit(int(strict and needs_attention))


def print_recommendations(answers: Iterable["Recommendation"], min_severity: str = "minor") -> bool:
    """Whether any of them needs attention."""
    from rxlucid.drugs.alerts import NOT_SCREENED, milder_left_out

    needs_attention, left_out = False, milder_left_out(min_severity)
    for answer in answers:
        needs_attention |= answer.needs_attention
        typer.secho(f"Patient {printable(answer.patient_id)}", bold=True)
        if answer.medications:
            print(aligned([("Drug", "Probability", "Share", "Reason"), *_table_rows(answer)], indent="  "))
        print(*(f"  {printable(line)}" for line in _remarks(answer, left_out)), sep="\n", end="\n\n")
    print(left_out + NOT_SCREENED)
    return needs_attention


def _table_rows(answer: "Recommendation") -> Iterator[tuple[str, ...]]:
    for one in answer.medications:
        drug = (one.name + " (ordered)" * one.already_ordered, f"{one.probability:11.0%}")
        if not one.reasons:
            yield (*drug, "", "")
        for reason in one.reasons:
            code = [reason.code] if reason.source in ("diagnosis", "procedure") and reason.code else []
            visit = [] if reason.visit is None else [f"visit {reason.visit + 1}"]
            where = ", ".join([*code, *visit, f"{reason.contribution:+.2f}"])
            yield (*drug, f"{reason.share:5.0%}", f"{reason.phrase} ({where})")
            drug = ("", "")


def _remarks(answer: "Recommendation", left_out: str) -> Iterator[str]:
    if answer.status != "ok":
        yield "No recommendation: the model knows nothing in this record."
    elif not answer.medications:
        yield "No drug is recommended."
    elif not answer.explained:
        yield "This model gives no reasons."
    for one in answer.withheld:
        yield f"WITHHELD {one.name}: {one.why}"
    for alert in answer.alerts:
        drugs = " + ".join(alert.drugs)
        yield f"{alert.severity.upper()} {alert.kind}, {drugs}: {alert.effect} {alert.advice}"
    if not answer.alerts:
        other = "other " * bool(answer.withheld)
        among = " among what could be checked" * bool(answer.unchecked)
        yield f"No {other}alerts{among}. {left_out}".rstrip()
    for item in answer.unchecked:
        yield f"Not checked: {item.input} ({item.why})"
    if answer.unknown_codes:
        yield f"Not known to the model: {', '.join(answer.unknown_codes)}"


def register(app: typer.Typer) -> None:
    app.command()(recommend)
