"""From all the gathered rows to the cohort: the last filters, the order, and the summary."""

from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import MOST_DRUGS
from rxlucid.records.codes import Source
from rxlucid.records.cohort import SOURCE_TYPE, Cohort
from rxlucid.records.patient import MAX_LIST_LENGTH, MAX_TEXT_LENGTH, MAX_VISITS
from rxlucid.records.readers.pipeline.builder import Builder, PatientList
from rxlucid.records.readers.pipeline.ledger import (
    NO_REASON,
    Imported,
    ImportSummary,
    Reason,
    UnmappedDrug,
    because,
)
from rxlucid.records.readers.pipeline.pairs import counted_pairs
from rxlucid.records.readers.pipeline.timeline import Types

PAPER_DIAGNOSES = 2000
Mask = NDArray[np.bool_]


def finish(builder: Builder, format_name: str) -> Imported:
    timeline, ledger = builder.timeline, builder.ledger
    codes = _codes_of_entries(builder)
    facts = _all_facts(builder)
    keep_visit = np.ones(len(timeline.visits), dtype=np.bool_)
    if builder.options.preset == "paper":
        facts, keep_visit = _as_in_the_paper(facts, codes, len(timeline.visits))
    patient_of_visit = timeline.visits["patient"].to_numpy()
    visit_counts = np.bincount(patient_of_visit[keep_visit], minlength=len(timeline.patients))
    keep_patient = visit_counts >= builder.options.min_visits
    keep_visit &= keep_patient[patient_of_visit]
    facts = facts.with_columns(because(pl.lit(pl.Series(~keep_visit)).gather("visit"), Reason.FEW_VISITS))

    tables = list(ledger.tables)
    for table, reason, rows in facts.group_by("table", "drop").agg(pl.sum("rows")).iter_rows():
        ledger.settle(tables[table], reason, rows)
    for table, counted in builder.patient_rows:
        kept, rows = keep_patient[counted["patient"].to_numpy()], counted["rows"].to_numpy()
        ledger.settle(table, None, int(rows[kept].sum()))
        ledger.settle(table, Reason.FEW_VISITS, int(rows[~kept].sum()))
    if visit_counts.max(initial=0) > MAX_VISITS:
        raise InputError(f"a patient has over {MAX_VISITS:,} visits", fix="Join them with --visit-by month.")

    pairs = facts.filter(pl.col("drop").is_null())[["visit", "entry"]]
    del facts
    pairs = pl.concat([pairs, *(_carried_forward(builder, rows) for rows in builder.ongoing)])
    cohort = _cohort(builder, pairs, codes, keep_patient, keep_visit)
    return Imported(cohort, _summary(builder, cohort, format_name))


def require_readable(cohort: Cohort) -> None:
    """Refuse a cohort past the limits of a patient file, which no other command could open."""
    patients, fix = cohort.patients, "Check which columns were read as what."
    # Only in a crowded visit is it worth counting each kind apart.
    visit = cohort.events["visit"].to_numpy()
    crowded = cohort.events.filter((np.bincount(visit) > MOST_DRUGS)[visit]).group_by("visit", "source").len()
    for sizes, limit, what in (
        (patients["patient_id"].str.len_chars(), MAX_TEXT_LENGTH, "characters in a patient's id"),
        (patients["allergies"].list.len(), MOST_DRUGS, "allergies of one patient"),
        (patients["active_medications"].list.len(), MOST_DRUGS, "active drugs of one patient"),
        (crowded.filter(source=Source.MEDICATION.value)["len"], MOST_DRUGS, "drugs in a visit"),
        (crowded["len"], MAX_LIST_LENGTH, "codes of one kind in a visit"),
    ):
        if (sizes > limit).any():
            raise InputError(f"the cohort would pass the limit of {limit:,} {what}", fix=fix)


def _codes_of_entries(builder: Builder) -> pl.DataFrame:
    rows = [
        (entry, source and source.value, code, name, meaning.mapped)
        for entry, (source, meaning) in enumerate(builder.entries)
        for code, name in meaning.codes
    ]
    schema: Types = {"entry": pl.UInt32, "source": SOURCE_TYPE, "code": pl.String, "name": pl.String}
    return pl.DataFrame(rows, schema | {"mapped": pl.Boolean}, orient="row")


def _all_facts(builder: Builder) -> pl.DataFrame:
    tables = list(builder.ledger.tables)
    none = pl.DataFrame(schema=dict.fromkeys(("visit", "entry", "rows"), pl.UInt32) | {"table": pl.UInt16})
    parts = [rows.with_columns(table=pl.lit(tables.index(name), pl.UInt16)) for name, rows in builder.facts]
    builder.facts.clear()
    return pl.concat([none, *parts]).with_columns(drop=NO_REASON)


def _as_in_the_paper(facts: pl.DataFrame, codes: pl.DataFrame, visit_count: int) -> tuple[pl.DataFrame, Mask]:
    """Only drugs with a class, only the commonest diagnoses, and only visits with all three kinds of fact."""

    def among(chosen: pl.DataFrame) -> pl.Expr:
        return pl.col("entry").is_in(chosen["entry"].implode())

    diagnoses = codes.filter(source=Source.DIAGNOSIS.value)
    counts = (
        facts.group_by("entry")
        .agg(pl.sum("rows"))
        .join(diagnoses, "entry")
        .group_by("code")
        .agg(pl.sum("rows"))
    )
    rare = counts.sort("rows", "code", descending=[True, False])[PAPER_DIAGNOSES:]
    facts = facts.with_columns(because(among(codes.filter(~pl.col("mapped"))), Reason.UNMAPPED))
    facts = facts.with_columns(because(among(diagnoses.join(rare, "code", "semi")), Reason.RARE))
    complete = np.ones(visit_count, dtype=np.bool_)
    for source in (Source.DIAGNOSIS, Source.PROCEDURE, Source.MEDICATION):
        visits = facts.filter(pl.col("drop").is_null(), among(codes.filter(source=source.value)))["visit"]
        complete &= np.bincount(visits.to_numpy(), minlength=visit_count) > 0
    return facts.with_columns(
        because(pl.lit(pl.Series(~complete)).gather("visit"), Reason.INCOMPLETE)
    ), complete


def _carried_forward(builder: Builder, ongoing: pl.DataFrame) -> pl.DataFrame:
    """A lasting condition at each visit after the one that recorded it, and never at one before."""
    visits = builder.timeline.visits.lazy().with_row_index("visit").select("visit", "patient", "start")
    spans = (
        ongoing.lazy().join(visits, "visit").group_by("patient", "entry", "until").agg(since=pl.min("start"))
    )
    later = spans.join(visits, "patient").filter(pl.col("start").is_between("since", "until", closed="left"))
    return later.select("visit", "entry").collect()


def _cohort(
    builder: Builder, pairs: pl.DataFrame, codes: pl.DataFrame, keep_patient: Mask, keep_visit: Mask
) -> Cohort:
    """Patients by id, visits by time and codes by spelling, so that row order does not matter."""
    timeline = builder.timeline
    patients = timeline.patients.with_columns(pl.col("patient_id").cast(pl.String))
    if "shown_id" in patients:
        patients = patients.with_columns(patient_id="shown_id")
    for key in builder.lists:
        patients = _with_list(patients, builder, key, codes)
    patients = patients.filter(keep_patient).sort(pl.col("patient_id").str.len_bytes(), "patient_id")
    visits = timeline.visits.with_columns(timeline.ages()).with_row_index("visit").filter(keep_visit)
    visits = visits.with_columns(_renumbered(visits["patient"], patients["patient"], len(keep_patient)))
    # An undated visit keeps its place in the source's list.
    place = pl.when(pl.col("start").null_count().over("patient") == 0).then("start")
    visits = visits.sort("patient", place, pl.when(place.is_not_null()).then("end"), "visit")

    sourced = codes.drop_nulls("source")
    vocabulary = sourced[["source", "code"]].unique().sort("source", "code")
    words = sourced.join(vocabulary.with_row_index("word"), ["source", "code"])
    pairs = pairs.with_columns(_renumbered(pairs["visit"], visits["visit"], len(keep_visit)))
    pairs = counted_pairs(pairs.drop_nulls().join(words[["entry", "word"]], "entry"), "visit", "word")
    events = vocabulary.cast({"code": pl.Categorical})[pairs["word"]].with_columns(pairs["visit"])
    used = words.filter(pl.col("word").is_in(pairs["word"].unique().implode()), pl.col("name").is_not_null())
    names = used.group_by("code").agg(pl.min("name"))
    return Cohort.assemble(patients, visits, events, dict(names.sort("code").iter_rows()))


def _renumbered(numbers: pl.Series, new_order: pl.Series, count: int) -> pl.Series:
    """Each number's place in `new_order`, or null."""
    places = pl.repeat(None, count, dtype=pl.UInt32, eager=True).scatter(new_order, np.arange(len(new_order)))
    return places.gather(numbers).alias(numbers.name)


def _with_list(
    patients: pl.DataFrame, builder: Builder, key: PatientList, codes: pl.DataFrame
) -> pl.DataFrame:
    if not builder.lists[key]:
        return patients  # `Cohort.assemble` fills the column with null.
    rows = pl.concat(builder.lists[key]).unique().join(codes[["entry", "code"]], "entry", "left")
    lists = rows.group_by("patient").agg(pl.col("code").drop_nulls().unique().sort().alias(key))
    return patients.join(lists, "patient", "left", maintain_order="left")


def _summary(builder: Builder, cohort: Cohort, format_name: str) -> ImportSummary:
    unmapped: Counter[tuple[str, str]] = Counter()
    for entry, rows in builder.orders.items():
        if not (meaning := builder.entries[entry][1]).mapped:
            # Of a mixture, only the parts that were not understood have names.
            codes = [pair for pair in meaning.codes if pair[1]] or meaning.codes
            shown = " + ".join(code for code, _ in codes)
            unmapped[shown, " + ".join(name or code for code, name in codes)] += rows
    notes = list(builder.ledger.notes)
    if builder.visits_opened:
        notes.append(f"Visits made from dated rows that fall in no listed visit: {builder.visits_opened:,}.")
    if builder.labs_in_doubt:
        notes.append(
            f"Labs dropped for having no time on the day of the first order: {builder.labs_in_doubt:,}. "
            "If they came before it, say --same-day-labs."
        )
    for count in builder.ledger.tables.values():
        count.dropped = dict(sorted(count.dropped.items(), key=lambda item: (-item[1], item[0])))
    ranked = sorted(unmapped.items(), key=lambda item: (-item[1], item[0]))
    return ImportSummary(
        format=format_name,
        level=builder.options.level,
        patients=len(cohort),
        visits=len(cohort.visits),
        facts=len(cohort.events),
        medication_rows=builder.orders.total(),
        medication_rows_mapped=builder.orders.total() - unmapped.total(),
        tables=builder.ledger.tables,
        unmapped=[UnmappedDrug(code, name, rows) for (code, name), rows in ranked],
        notes=notes,
    )
