"""The diagnoses, procedures, drugs, allergies and labs in users' tables."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from rxlucid.records.codes import Source, parse_code, usual_icd_version
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.drug_mapping import (
    NDC,
    DrugEntry,
    DrugMapper,
    as_words,
    drug_code,
    map_allergy,
)
from rxlucid.records.readers.pipeline.labs import RESULT_TYPE, judged_from_text, range_limits
from rxlucid.records.readers.pipeline.ledger import Reason, because
from rxlucid.records.readers.pipeline.meanings import Meaning, clinical_code, lab_code, system_named, tidy
from rxlucid.records.readers.pipeline.options import Options
from rxlucid.records.readers.pipeline.terms import meaning_of, meanings_of, missing_markers
from rxlucid.records.readers.pipeline.timeline import with_defaults
from rxlucid.records.readers.table.cells import code_and_name, lab_and_flag, split_cell
from rxlucid.records.readers.table.changes import PERHAPS_STOPPED, STOPPED
from rxlucid.records.readers.table.layout import FACT_KINDS, LAB_ROLES, MIXED, Slot
from rxlucid.records.readers.table.loading import Sheet

_CARRIED = ["line", "patient_id", "visit_id", "time", "age", "drop", "status", *LAB_ROLES]
_LISTS = ("allergy", "active")
_VALUE = r"^(?<comparator>[<>]=?|[≤≥])? ?(?<number>-?[\d.,]+)(?: ?(?<unit>%|[\p{L}]+/[\w./]+))?$"
_CODING = ["system", "code", "name"]
_DRUG = [*_CODING, "other_system", "other_code", "other_name", "route"]
_PLURALS = {"diagnosis": "diagnoses", "procedure": "procedures", "drug": "drugs", "lab": "labs"}
_PLURALS |= {"allergy": "allergies", "active": "active drugs"}


class Facts(NamedTuple):
    sheet: Sheet
    kind: str
    rows: pl.DataFrame  # One for each entry of a cell, and one for a row that has none.

    @property
    def label(self) -> str:
        return f"{self.sheet.layout.table.name}: {_PLURALS[self.kind]}"


def add_facts(sheets: list[Sheet], builder: Builder) -> None:
    found = [facts for sheet in sheets for facts in _facts(sheet, builder)]
    by_kind = {kind: [facts for facts in found if facts.kind == kind] for kind in FACT_KINDS}
    builder.expect_labs(bool(by_kind["lab"]))
    spelled = {code for facts in by_kind["diagnosis"] for code in facts.rows["code"].drop_nulls().unique()}
    usual_icd = usual_icd_version(spelled)
    for source in (Source.DIAGNOSIS, Source.PROCEDURE):
        read = partial(_code, source, usual_icd)
        for facts in by_kind[source.value]:
            builder.add_facts(facts.label, source, facts.rows.select(*_CARRIED[:6], *_CODING), _CODING, read)
    # A table may hold today's orders, where Ringer's beside ceftriaxone must reach the safety check.
    map_order = builder.map_active if builder.options.level == "ingredient" else builder.map_order
    read, read_active = partial(_drug, map_order), partial(_active_drug, builder.map_active)
    for facts in by_kind["drug"]:
        builder.add_facts(
            facts.label, Source.MEDICATION, facts.rows.select(*_CARRIED[:6], *_DRUG), _DRUG, read
        )
        if facts.sheet.layout.kinds <= {"drug", MIXED}:  # Elsewhere a status may be the visit's.
            running = facts.rows.filter(meanings_of("in use", facts.rows["status"]).is_not_null())
            builder.add_to_list(None, "active_medications", running, _DRUG, read_active)
    for facts in by_kind["active"]:
        builder.add_to_list(
            facts.label, "active_medications", _without_stale_none(facts.rows), _DRUG, read_active
        )
    for facts in by_kind["allergy"]:
        builder.add_to_list(facts.label, "allergies", facts.rows, _DRUG, _allergy)
    for facts in by_kind["lab"]:
        if builder.options.labs:
            builder.add_labs(facts.label, _judged(facts), _CODING, lab_code)
        else:
            builder.ledger.pass_over(facts.label, Reason.NOT_USED, len(facts.rows))


def _without_stale_none(rows: pl.DataFrame) -> pl.DataFrame:
    """Taking nothing at one visit says nothing of a later one, where the cell was left blank."""
    says_none = pl.lit(meanings_of("allergy", rows["name"]) == "none")
    time = pl.col("time")
    last_told = time.filter(pl.any_horizontal(pl.col("name", "code").is_not_null())).max()
    is_stale = says_none & (last_told < time.max()).over("patient_id")
    return rows.with_columns(because(is_stale, Reason.NOT_USED))


def _facts(sheet: Sheet, builder: Builder) -> Iterator[Facts]:
    layout, rows = sheet.layout, sheet.rows
    if MIXED in layout.kinds:
        kinds = meanings_of("kind", rows["kind"]).cast(pl.String)
        odd = rows["kind"].filter(~kinds.is_in(FACT_KINDS).fill_null(False))
        if len(odd):
            builder.ledger.pass_over(f"{layout.table.name}: other rows", Reason.NOT_USED, len(odd))
            examples = ", ".join(map(repr, odd.unique().sort()[:8]))
            builder.ledger.notes.append(f"{layout.table.name}: rows of the kinds {examples} were not used.")
        rows = rows.with_columns(row_kind=kinds, system=pl.coalesce("system", "kind"))
    for kind in FACT_KINDS:
        slots = [slot for slot in layout.slots if slot.kind in (kind, MIXED)]
        own = rows.filter(row_kind=kind) if any(slot.kind == MIXED for slot in slots) else rows
        if slots and len(own):
            entries = pl.concat(_entries(sheet, own, slot, kind, builder.options) for slot in slots)
            is_blank = pl.all_horizontal(pl.col("code", "name", "other_code", "other_name").is_null())
            if len(slots) > 1:
                entries = entries.filter(
                    ~is_blank | (is_blank.all().over("line") & pl.col("line").is_first_distinct())
                )
            if kind in _LISTS and layout.kinds - {kind, MIXED}:
                # The status is of the row's visit or order, whose cancelling does not end an allergy.
                entries = entries.with_columns(
                    drop=pl.when(pl.col("drop") == Reason.NOT_USED.value).then("drop")
                )
            yield Facts(sheet, kind, entries)


def _entries(sheet: Sheet, rows: pl.DataFrame, slot: Slot, kind: str, options: Options) -> pl.DataFrame:
    layout = sheet.layout
    codes, names = slot.codes, slot.names
    if kind in ("diagnosis", "procedure") and not codes:
        codes, names = names, ()
    stated = rows["system"].unique().drop_nulls()
    systems = {one: tag for one in stated if (tag := system_named(one.removesuffix(".0")))}
    cells = {name: pl.col(str(place)) for name, place in zip(("name", "other_name"), names, strict=False)}
    for prefix, place in zip(("", "other_"), codes, strict=False):
        cells[f"{prefix}code"] = pl.lit(layout.table.ids(rows, str(place), keep_point_zero=True))
        cells[f"{prefix}system"] = _system(systems, system_named(layout.columns[place]), kind)
    if slot.route is not None:
        cells["route"] = pl.col(str(slot.route))
    rows = with_defaults(rows.select(*_CARRIED, **cells), **dict.fromkeys(_DRUG, pl.String))
    rows = rows.select(*_CARRIED, *_DRUG)

    main = "name" if names and (not codes or kind not in ("diagnosis", "procedure")) else "code"
    is_plural = layout.is_plural((names if main == "name" else codes)[0])
    markers = {*missing_markers(), *options.missing}
    # Where a row has a column for the drug's code, it is of one drug, whose name may hold commas.
    commas = not (main == "name" and codes)
    several: dict[str, Sequence[str | None]] = {}
    for text in rows[main].drop_nulls().unique():
        parts = split_cell(text, kind, is_plural=is_plural, commas=commas, split_on=options.split_on)
        if parts != [text]:
            several[text] = [part for part in parts if part not in markers] or [
                "none" if kind in _LISTS and text in ("[]", "{}") else None
            ]
    if not several:
        return rows
    parts_of = pl.DataFrame(
        {main: list(several), "parts": list(several.values())}, {main: pl.String, "parts": pl.List(pl.String)}
    )
    rows = rows.join(parts_of, main, "left", maintain_order="left")
    # What the row says of one drug or code cannot be shared out among several.
    others = [name for name in ("code", "name", "other_code", "other_name") if name != main]
    rows = rows.with_columns(
        pl.when(pl.col("parts").list.len().fill_null(1) == 1).then(pl.col(*others, "route"))
    )
    return (
        rows.explode("parts")
        .with_columns(
            pl.coalesce("parts", pl.when(~pl.col(main).is_in(list(several))).then(main)).alias(main)
        )
        .drop("parts")
    )


def _system(stated: dict[str, str], heading: str | None, kind: str) -> pl.Expr:
    """A row's `icd_version` is not that of the CPT code or the NDC beside it."""
    takes_icd = kind in ("diagnosis", "procedure") and heading in (None, "icd9", "icd10")
    fitting = {text: tag for text, tag in stated.items() if takes_icd or not tag.startswith("icd")}
    return pl.col("system").replace_strict(
        fitting, default=pl.lit(heading, pl.String), return_dtype=pl.String
    )


def _code(source: Source, usual_icd: str, system: str | None, code: str | None, name: str | None) -> Meaning:
    if code is not None:
        code, beside = code_and_name(code, source)
        name = beside or name
        if meaning_of("allergy", code) == "none":
            return Meaning(drop=Reason.NO_CODE)
        if (system and " " in code) or (system in ("icd9", "icd10") and not re.search(r"\d", code)):
            system = None  # Words in a column of codes.
        elif system in ("icd9", "icd10"):
            # A column headed ICD-10 may still hold a code that only ICD-9 has.
            system = parse_code(code, source, system).system or system
    return clinical_code(source, system, code, name, usual_icd)


def _entry(*spelled: str | None) -> DrugEntry:
    system, code, name, other_system, other_code, other_name, route = spelled
    names, codes = [name, other_name], []
    for tag, value in ((system, tidy(code)), (other_system, tidy(other_code))):
        if value is None:
            continue
        tag = tag or ("ndc" if NDC.fullmatch(value) else parse_code(value, Source.MEDICATION).system)
        if (tag and re.search(r"\d", value) and " " not in value) or not re.search(r"[^\W\d]{3}", value):
            codes.append(drug_code(tag or "local", value.upper().rpartition(":")[2].strip()))
        else:
            names.append(value)
    return DrugEntry(tuple(names), tuple(codes), route)


def _says_none(entry: DrugEntry) -> bool:
    return any(meaning_of("allergy", name) == "none" for name in entry.names)


def _drug(map_drug: DrugMapper, *spelled: str | None) -> Meaning:
    entry = _entry(*spelled)
    for name in filter(None, entry.names):
        if name.endswith(STOPPED):
            return Meaning(drop=Reason.ENDING)
        if name.endswith(PERHAPS_STOPPED):  # Its words are listed for the user, and screened.
            return as_words(name)
    return Meaning(drop=Reason.NO_CODE) if _says_none(entry) else map_drug(entry)


def _active_drug(map_drug: DrugMapper, *spelled: str | None) -> Meaning:
    entry = _entry(*spelled)
    return Meaning() if _says_none(entry) else map_drug(entry)


def _allergy(*spelled: str | None) -> Meaning:
    return map_allergy(_entry(*spelled))


def _judged(facts: Facts) -> pl.DataFrame:
    table, rows = facts.sheet.layout.table, facts.rows
    rows = rows.with_columns(code=pl.coalesce("code", "name"))
    if not facts.sheet.layout.has("flag"):
        found = {text: lab_and_flag(text) for text in rows["code"].drop_nulls().unique()}
        test, flag = (
            pl.col("code").replace_strict(
                {text: parts[place] for text, parts in found.items()}, default=None, return_dtype=pl.String
            )
            for place in (0, 1)
        )
        name = pl.when(pl.col("name").ne_missing(pl.col("code"))).then("name")
        rows = rows.with_columns(code=test, name=name, flag=pl.coalesce(flag, "value"))
    low, high = range_limits(pl.col("range"))
    rows = rows.with_columns(pl.col("low").fill_null(low), pl.col("high").fill_null(high))
    flags = meanings_of("lab flag", rows["flag"]).cast(RESULT_TYPE)
    written = pl.col("value").str.extract_groups(_VALUE).struct
    rows = rows.with_columns(
        flags,
        comparator=written["comparator"],
        value=pl.coalesce(written["number"], "value"),
        unit=pl.coalesce("unit", written["unit"]),
    )
    return judged_from_text(table, rows)
