"""Patients and their visits, and the visit that each row belongs to."""

from datetime import timedelta

import polars as pl

from rxlucid.core.frames import first_of_runs
from rxlucid.records.readers.patients import MAX_AGE
from rxlucid.records.readers.pipeline.ledger import NO_REASON, Reason, because
from rxlucid.records.readers.pipeline.options import Period

Types = dict[str, pl.DataType | type[pl.DataType]]

TIME = pl.Datetime("us")
_SPANS = {"day": "1d", "month": "1mo", "year": "1y"}
_VISITS = pl.Schema({"patient": pl.UInt32(), "start": TIME, "end": TIME, "date": TIME, "age": pl.Float32()})
_IDS = ["patient_id", "visit_id"]
_FEW_ROWS = 1000  # Finding their runs would cost more than it saves.


def end_of(time: pl.Expr, period: Period = "day") -> pl.Expr:
    span = _SPANS[period]
    return time.dt.truncate(span).dt.offset_by(span) - timedelta(microseconds=1)


def with_defaults(rows: pl.DataFrame, **types: pl.DataType | type[pl.DataType]) -> pl.DataFrame:
    """The rows with a null column for each of these that they lack."""
    absent = [pl.lit(None, kind).alias(name) for name, kind in types.items() if name not in rows]
    return rows.with_columns(absent) if absent else rows


class Timeline:
    """`patient_id` and `visit_id` are the source's; `patient` and `visit` are row numbers here."""

    def __init__(self, patients: pl.DataFrame, period: Period | None) -> None:
        self.patients = with_defaults(patients, sex=pl.String, birth=TIME, age=pl.Float32).with_row_index(
            "patient"
        )
        self.period = period
        self.visits = _VISITS.to_frame()
        self.id_type = patients["patient_id"].dtype
        self._numbers = pl.DataFrame(schema=dict.fromkeys(_IDS, self.id_type) | {"visit": pl.UInt32})
        self._by_start: pl.DataFrame | None = None

    def with_patient(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(_looked_up(rows, self.patients, ["patient_id"], "patient"))
        if rows["patient"].has_nulls():
            rows = rows.with_columns(because(pl.col("patient").is_null(), Reason.NO_PATIENT))
        return rows

    def add_visits(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Number the source's visits. One that is `part_of` another, or of its period, shares its number."""
        if self.period:
            rows = rows.with_columns(time="start")
            self._open_visits(rows)
            rows = self._by_time(rows, timedelta(0))
            rows = rows.with_columns(because(pl.col("visit").is_null(), Reason.NO_DATE))
        else:
            is_whole = pl.col("part_of").is_null()
            wholes = rows.filter(is_whole).with_row_index("visit", len(self.visits))
            self._append(wholes.with_columns(end=end_of(pl.max_horizontal("start", "end"))))
            parts = []
            if len(wholes) < len(rows):
                parents = wholes.select("patient_id", "visit", part_of="visit_id")
                parts.append(rows.filter(~is_whole).join(parents, ["patient_id", "part_of"], "left"))
            rows = pl.concat([wholes, *parts], how="diagonal")
        fresh = rows[[*_IDS, "visit"]].drop_nulls()
        if len(fresh) and len(self._numbers):
            fresh = fresh.join(self._numbers, _IDS, "anti")
        self._numbers = pl.concat([self._numbers, fresh])
        return rows

    def place(self, rows: pl.DataFrame, *, lead: timedelta, open_visits: bool) -> pl.DataFrame:
        """Add `visit`: the one that a row cites, else the one under way, else one that begins within `lead`.

        With `open_visits`, the other rows of a day make a visit of their own.
        """
        rows = rows.with_columns(_looked_up(rows, self._numbers, _IDS, "visit"))
        if not rows["visit"].has_nulls():
            return rows
        loose = rows.filter(pl.col("visit").is_null())
        keys = [key for key in ("patient_id", "time", "age") if key in rows]
        firsts, run = first_of_runs(loose[keys], *keys)
        firsts = self._by_time(self.with_patient(firsts.with_columns(drop=NO_REASON)), lead)
        if open_visits and self._open_visits(firsts.filter(pl.col("visit").is_null())):
            firsts = self._by_time(firsts, lead)
        firsts = firsts.with_columns(because(pl.col("time").is_null(), Reason.NO_DATE))
        firsts = firsts.with_columns(because(pl.col("visit").is_null(), Reason.NO_VISIT))
        found = firsts.select("visit", "drop")[run]
        loose = loose.with_columns(found["visit"], pl.col("drop").fill_null(found["drop"]))
        return pl.concat([rows.drop_nulls("visit"), loose])

    def ages(self) -> pl.Series:
        """Completed years at each visit, null where no age is known or it is not a possible one."""
        people = self.patients.select("birth", stated="age")[self.visits["patient"]]
        date, birth = pl.col("date").dt, pl.col("birth").dt
        is_before_birthday = date.month() * 32.0 + date.day() < birth.month() * 32.0 + birth.day()
        years = date.year() - birth.year() - is_before_birthday
        # A visit that stands for a month or a year may begin before the birth in it.
        years = pl.when(end_of(pl.col("end")) >= pl.col("birth")).then(years.clip(0))
        age = pl.coalesce("age", years, "stated").cast(pl.Float32)
        return self.visits.hstack(people).select(age=pl.when(age.is_between(0, MAX_AGE)).then(age))["age"]

    def _append(self, visits: pl.DataFrame) -> None:
        visits = visits.with_columns(pl.col("date").fill_null(pl.col("start")))
        self.visits = pl.concat([self.visits, visits[_VISITS.names()].cast(_VISITS)], rechunk=True)
        self._by_start = None

    def _open_visits(self, rows: pl.DataFrame) -> int:
        period = self.period or "day"
        dated = with_defaults(rows, age=pl.Float32).drop_nulls(["patient", "time"])
        fresh = dated.group_by("patient", start=pl.col("time").dt.truncate(_SPANS[period])).agg(pl.min("age"))
        fresh = fresh.join(self.visits, ["patient", "start"], "anti")
        if len(fresh):
            self._append(fresh.with_columns(end=end_of(pl.col("start"), period), date="start"))
        return len(fresh)

    def _by_time(self, rows: pl.DataFrame, lead: timedelta) -> pl.DataFrame:
        if self._by_start is None:
            start = pl.col("start")
            visits = self.visits.with_row_index("visit").drop_nulls("start")
            visits = visits.select(
                "visit",
                start=_moment(start),
                end=_moment(pl.col("end")),
                day=_moment(start.dt.truncate("1d")),
            )
            # A long stay may still be under way after a shorter visit inside it has ended.
            visits = visits.sort("start", maintain_order=True).with_columns(reach=pl.col("end").cum_max())
            longest = pl.when(pl.col("end") == pl.col("reach")).then("visit").forward_fill()
            self._by_start = visits.with_columns(longest=longest)
        time = _moment(pl.col("time"))
        begun = self._by_start["start"].search_sorted(rows.select(time).to_series(), side="right")
        nothing = self._by_start.clear(1)
        last = pl.concat([nothing, self._by_start]).select("visit", "end", "reach", "longest")[begun]
        following = pl.concat([self._by_start, nothing]).select("visit", "day")[begun]
        visit = (
            pl.when(time <= last["end"]).then(last["visit"])
            .when(time <= last["reach"]).then(last["longest"])
            .when(_moment(pl.col("time") + lead) >= following["day"]).then(following["visit"])
        )  # fmt: skip
        return rows.with_columns(visit=visit)


def _moment(time: pl.Expr) -> pl.Expr:
    """Patients' times end to end on one axis, so that one search finds both the patient and the time."""
    return pl.col("patient").cast(pl.Int128) * 2**64 + time.dt.epoch("us")


def _looked_up(rows: pl.DataFrame, table: pl.DataFrame, keys: list[str], column: str) -> pl.Series:
    """For each row, the column of a table that has each key once."""
    firsts, run = first_of_runs(rows[keys], *keys) if len(rows) > _FEW_ROWS else (rows[keys], None)
    found = firsts.join(table[[*keys, column]], keys, "left", maintain_order="left")[column]
    return found if run is None else found.gather(run)
