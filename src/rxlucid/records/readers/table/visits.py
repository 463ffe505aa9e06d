"""Finding the patients and visits in users' tables."""

from dataclasses import replace

import polars as pl

from rxlucid.core.frames import distinct_values, first_of_runs
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.terms import meanings_of
from rxlucid.records.readers.table.layout import TIME_ROLES
from rxlucid.records.readers.table.loading import Sheet

_IDS = ["patient_id", "visit_id"]
_MOST_VISIT_NUMBER = 10_000  # Larger ids are not counters, and say nothing of the order.


def add_people(sheets: list[Sheet], builder: Builder) -> None:
    for key in _IDS:
        _spell_alike(sheets, key, builder)
    _find_patients_by_visit(sheets)
    clinical = [sheet for sheet in sheets if sheet.has_visit_facts or sheet.lists_visits]
    _settle_grouping(clinical, builder)
    about = [
        sheet.rows.select(
            "patient_id", "sex", "birth", age=pl.when(sheet not in clinical).then("age").cast(pl.Float32)
        )
        for sheet in sheets
    ]
    people = pl.concat(first_of_runs(rows, *rows.columns)[0] for rows in about).drop_nulls("patient_id")
    sexes = people["sex"].drop_nulls().unique().sort()
    odd = sexes.filter(meanings_of("sex", sexes).is_null())
    if len(odd):
        builder.ledger.notes.append(f"A sex of {', '.join(map(repr, odd[:5]))} was read as unknown.")
    people = people.with_columns(sex=pl.when(~pl.col("sex").is_in(odd.implode())).then("sex"))
    builder.add_patients(None, people.group_by("patient_id").agg(pl.all().drop_nulls().first()))
    if clinical:
        builder.add_visits(None, _visits(clinical))
    for sheet in sheets:
        if not sheet.layout.slots:
            builder.count_by_patient(sheet.layout.table.name, sheet.rows.select("patient_id", "drop"))
    _check_ids_meet(sheets, builder)


def _spell_alike(sheets: list[Sheet], key: str, builder: Builder) -> None:
    """007 in one table is 7 in another that went through a spreadsheet, unless a table tells them apart."""
    if len(sheets) < 2:
        return
    plain = pl.col(key).str.to_uppercase().str.strip_chars_start("0")
    ids = [distinct_values(sheet.rows[key]).to_frame().with_columns(plain=plain) for sheet in sheets]
    spellings = pl.concat(ids).unique().filter(pl.col("plain").is_duplicated())
    if spellings.is_empty() or any(one["plain"].is_duplicated().any() for one in ids):
        return
    spellings = spellings.sort(-pl.col(key).str.len_chars().cast(pl.Int64), key)
    others = spellings.with_columns(fullest=pl.first(key).over("plain")).filter(
        pl.col(key) != pl.col("fullest")
    )
    for sheet in sheets:
        sheet.rows = sheet.rows.with_columns(pl.col(key).replace(others[key], others["fullest"]))
    builder.ledger.notes.append(
        f"Ids that differ between tables only in leading zeros or letter case, such as {others[key][0]!r} "
        f"and {others['fullest'][0]!r}, were taken as one: {len(others):,}."
    )


def _find_patients_by_visit(sheets: list[Sheet]) -> None:
    """A table may name only the visit, where another tells whose it is."""
    for sheet in (sheet for sheet in sheets if not sheet.layout.has("patient")):
        links = pl.concat(other.rows.select(_IDS) for other in sheets).drop_nulls().unique()
        if links.is_empty() or links["visit_id"].is_duplicated().any():
            raise sheet.layout.lacks("the patient's id", "patient")
        sheet.rows = sheet.rows.drop("patient_id").join(links, "visit_id", "left", maintain_order="left")


def _settle_grouping(sheets: list[Sheet], builder: Builder) -> None:
    options = builder.options
    timeless = [sheet for sheet in sheets if not sheet.layout.has("visit", *TIME_ROLES)]
    is_plainly_one = len(timeless) == len(sheets) and not any(
        sheet.rows["patient_id"].drop_nulls().is_duplicated().any() for sheet in sheets
    )
    if options.one_visit or is_plainly_one:
        for sheet in sheets:
            sheet.rows = sheet.rows.with_columns(visit_id=pl.lit("1"))
    elif timeless:
        raise timeless[0].layout.lacks(
            "the date or the visit", "date=NAME or --column visit", ", or say --one-visit"
        )
    elif options.visit_by is None and not all(sheet.layout.has("visit") for sheet in sheets):
        # Rows with only a year can meet the others only in a visit that is that whole year.
        precisions = {sheet.precision for sheet in sheets if not sheet.layout.has("visit")}
        builder.options = replace(
            options, visit_by="year" if "year" in precisions else "month" if "month" in precisions else None
        )


def _visits(sheets: list[Sheet]) -> pl.DataFrame:
    """Those with an id, and those that a row stands for. The builder makes the others from the dates."""
    parts = []
    for sheet in sheets:
        # A visit begins when its own row says, else with its first fact; a lab may be from days before.
        rank = 0 if sheet.lists_visits else 2 if sheet.layout.kinds == {"lab"} else 1
        day = pl.when(pl.col("visit_id").is_null()).then(pl.col("time").dt.date())
        is_visit = pl.col("visit_id").is_not_null() | (pl.col("time").is_not_null() & sheet.lists_visits)
        end = pl.col("end") if sheet.lists_visits else pl.col("time")
        parts.append(
            sheet.rows.filter(is_visit, pl.col("drop").is_null() | (rank == 0)).select(
                *_IDS, "time", "age", day=day, end=end, rank=rank, stands=pl.col("drop").is_null()
            )
        )
    rows = pl.concat(parts).drop_nulls("patient_id")
    visits = rows.group_by(*_IDS, "day", maintain_order=True).agg(
        start=pl.coalesce(pl.col("time").filter(rank=level).min() for level in range(3)),
        end=pl.max("end"),
        age=pl.min("age"),
        stands=pl.any("stands"),
    )
    visits = visits.filter("stands")  # A cancelled visit that other rows cite still gives them their date.
    number = visits["visit_id"].str.extract(r"^\D*(\d+)$").cast(pl.Int64, strict=False)
    is_counter = not number.has_nulls() and (number <= _MOST_VISIT_NUMBER).all()
    return visits.sort(pl.lit(number), maintain_order=True) if is_counter else visits


def _check_ids_meet(sheets: list[Sheet], builder: Builder) -> None:
    ids = [distinct_values(sheet.rows["patient_id"]) for sheet in sheets]
    for place, sheet in enumerate(sheets if len(sheets) > 1 else ()):
        others = pl.concat(ids[:place] + ids[place + 1 :])
        if len(ids[place]) and len(others) and not ids[place].is_in(others.implode()).any():
            builder.ledger.notes.append(
                f"No patient of {sheet.layout.table.name} is in another table. Are the ids spelled alike?"
            )
