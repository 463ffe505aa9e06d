"""A run's results, saved as Markdown and JSON each time that they grow."""

import json
import math
import threading
import time

from benchmarks.targets import number, verdict

INTERFACES = {"command": "Command", "python": "Python", "http": "HTTP"}
KEY = (
    "Each cell is wall seconds / CPU seconds / peak MB. The last column is Python's wall time, or else\n"
    "HTTP's, over that of just reading the input: tables by Polars, and JSON by orjson."
)


def _table(header, rows, numeric):
    rule = ["---:" if place in numeric else "---" for place in range(len(header))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def _seconds(value):
    """To two significant figures at least."""
    decimals = max(2, 1 - math.floor(math.log10(value))) if value else 2
    return f"{value:.{decimals}f}"


def _cell(cost):
    return f"{_seconds(cost.wall)} / {_seconds(cost.cpu)} / {cost.peak_mb:,.0f}" if cost else ""


class Results:
    def __init__(self, path, heading, parts, quick):
        self.path, self.heading, self.parts, self.quick = path, heading, parts, quick
        self.floors, self.rows, self.figures, self.failures, self.seconds = {}, [], {}, {}, {}
        self.not_run = {}  # A part's name, with the options that it lacks.
        self._started, self._saving = time.perf_counter(), threading.Lock()

    def verdicts(self):
        """Each target with its figure, or None, and the verdict."""
        for part in self.parts:
            for key, target in part.targets.items():
                if figures := self.figures.get(part.name):
                    yield target, figures[key], verdict(target, figures[key], self.quick)
                elif part.name in self.failures:
                    yield target, None, "FAILED"
                else:
                    lacks = self.not_run.get(part.name)
                    yield target, None, f"not run: needs {lacks}" if lacks else "not run"

    @property
    def is_good(self):
        return not self.failures and all(said != "MISSED" for *_, said in self.verdicts())

    def _targets(self):
        rows = [
            [
                target.what,
                number(figure.value) if figure else "",
                f"{target.relation} {number(target.limit)}",
                said,
                figure.behind if figure else "",
            ]
            for target, figure, said in self.verdicts()
        ]
        return _table(["What", "Figure", "Target", "Verdict", "Measured"], rows, {1})

    def _matrix(self):
        def cells(row):
            reading, ours = row.get("reading"), row.get("python") or row["http"]
            baseline = [_seconds(reading.wall), f"{ours.wall / reading.wall:,.1f}"] if reading else ["", ""]
            size = f"{row['count']:,} {row['unit']}" if row["count"] > 1 else "one"
            return [f"`{row['feature']}`", size, *(_cell(row.get(key)) for key in INTERFACES), *baseline]

        header = ["Feature", "Input", *INTERFACES.values(), "Just reading, s", "Over reading"]
        return _table(header, map(cells, self.rows), range(2, 7))

    def markdown(self):
        blocks = [f"{self.heading} It took {(time.perf_counter() - self._started) / 60:.1f} minutes."]
        if self.parts:
            blocks += ["## Targets", self._targets()]
        if self.rows:
            blocks += ["## Every feature", KEY, self._matrix()]
        if self.floors:
            rows = [[name, _cell(cost)] for name, cost in self.floors.items()]
            blocks += ["## Baselines", _table(["What", "Wall s / CPU s / peak MB"], rows, {1})]
        for name, error in self.failures.items():
            blocks += [f"## {name} failed", f"```\n{error}\n```"]
        return "\n\n".join(blocks) + "\n"

    def save(self):
        with self._saving:
            kept = ("figures", "rows", "floors", "not_run", "failures", "seconds")
            content = {name: getattr(self, name).copy() for name in kept}
            self.path.with_suffix(".json").write_text(json.dumps(content, indent=1))
            self.path.write_text(self.markdown())
