"""A direction's result in words, for a terminal or a .txt file."""

from rxlucid.core.terminal import printable
from rxlucid.directions.engine import Result
from rxlucid.directions.render import amount_text
from rxlucid.directions.schedule import TIMES, ScheduleRow


def in_full(result: Result, schedule: bool) -> str:
    return "".join(f"{printable(line)}\n" for line in _lines(result, schedule, daily=True))


def in_brief(result: Result, schedule: bool) -> str:
    """One line."""
    return printable(" | ".join(line.strip() for line in _lines(result, schedule, daily=False))) + "\n"


def schedule_text(row: ScheduleRow) -> str:
    doses = ", ".join(f"{time} {amount_text(dose)}" for time in TIMES if (dose := getattr(row, time)))
    days = [*row.weekdays, *([f"{row.days.max:g} days"] if row.days else [])]
    return (doses or "none") + (f" ({', '.join(days)})" if days else "")


def _lines(result: Result, schedule: bool, daily: bool) -> list[str]:
    lines = [result.text or f"REVIEW: {result.source[:200]}"]
    lines += [f"  {problem.cause}: {problem.message}" for problem in result.problems]
    if result.suggestion:
        lines.append(f"  Suggestion, to be checked: {result.suggestion}")
    if result.days_supply is not None:
        if result.daily_dose and daily:
            lines.append(f"  Daily dose: {amount_text(result.daily_dose)}")
        lines.append(f"  Days' supply: {result.days_supply}")
    if schedule and result.ok:
        rows = [
            schedule_text(row) + (" [usual times, not the prescriber's]" if row.assumed else "")
            for row in result.schedule or ()
        ]
        lines += [f"  Schedule: {row}" for row in rows or ["none fits this direction"]]
    if checked := result.verification:
        lines.append(f"  Typed label: {checked.status}")
        lines += [
            f"    {one.field}: the source has {one.source or 'none'}; the label has {one.typed or 'none'}"
            for one in checked.differences
        ]
        lines += [f"    {problem.cause}: {problem.message}" for problem in checked.problems]
    return lines
