"""OMOP CDM 5.3 and 5.4, as CSV or Parquet, with or without the vocabulary tables."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.core.frames import TextTable
from rxlucid.records.codes import Source, parse_code
from rxlucid.records.readers import omop_vocabulary
from rxlucid.records.readers.omop_vocabulary import Concept, Vocabulary
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.drug_mapping import (
    NDC,
    DrugEntry,
    DrugMapper,
    drug_code,
    map_allergy,
    merged,
    read_route,
)
from rxlucid.records.readers.pipeline.folders import Columns, Database
from rxlucid.records.readers.pipeline.labs import judged_from_text
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.meanings import Meaning, clinical_code, lab_code
from rxlucid.records.readers.pipeline.terms import meaning_of, meanings_of, missing_markers, reasons_of

# Each table's prefix for its concept columns, and for its date and datetime columns.
_EVENTS = {
    "condition_occurrence": ("condition", "condition_start"),
    "procedure_occurrence": ("procedure", "procedure"),
    "drug_exposure": ("drug", "drug_exposure_start"),
    "observation": ("observation", "observation"),
    "measurement": ("measurement", "measurement"),
}
_DETAILS: dict[str, Columns] = {
    "condition_occurrence": {"status": ["condition_status_source_value"]},
    "drug_exposure": {
        "route_concept": ["route_concept_id"],
        "route": ["route_source_value"],
        "status": ["stop_reason"],
        "end": ["drug_exposure_end_date"],
        "days": ["days_supply"],
        "refills": ["refills"],
    },
    "observation": {"value_concept": ["value_as_concept_id"], "text": ["value_as_string"]},
    "measurement": {
        "value": ["value_as_number"],
        "value_concept": ["value_as_concept_id"],
        "operator": ["operator_concept_id"],
        "low": ["range_low"],
        "high": ["range_high"],
        "unit_concept": ["unit_concept_id"],
        "unit": ["unit_source_value"],
    },
}
TABLES = ("person", "visit_occurrence", *_EVENTS, *omop_vocabulary.TABLES)
_CODED = ["concept", "source_concept", "source_value"]
_ALLERGY = re.compile(r"\ballergy to\b|\ballergy$|\ballergies$|\bhypersensitivity to\b", re.IGNORECASE)
_ALLERGY_TO_DRUG = "439224"
_LONGEST_SUPPLY = 36_500  # Days.


def read_omop(sources: Sequence[PathLike], builder: Builder) -> None:
    database = Database(sources, TABLES, builder, missing_markers())
    database.require("person", can_do_without=False)
    database.require("condition_occurrence")
    database.require("drug_exposure")
    database.wish_for("visit_occurrence", "a patient's rows of one day make a visit")
    database.wish_for("procedure_occurrence", "visits have no procedures")
    database.wish_for(
        "concept",
        "codes are OMOP's ids, and drugs are known by their source values or `rxlucid knowledge add`",
    )
    if not builder.options.labs:
        database.files.pop("measurement", None)
    builder.expect_labs("measurement" in database.files)
    _add_people(database)
    export = _Export(database)
    export.add_clinical_facts()
    export.add_drugs()
    export.add_observations()
    export.add_labs()


def _batches(
    database: Database, name: str, needed: Columns, optional: Columns
) -> Iterator[tuple[TextTable, pl.DataFrame]]:
    """With ids as plain text, and concept 0, which stands for "not mapped", as null."""
    for table, rows in database.batches(name, needed, optional):
        ids = [table.ids(rows, key) for key in rows.columns if key.endswith("_id")]
        concepts = [
            table.ids(rows, key).replace("0", None) for key in rows.columns if key.endswith("concept")
        ]
        yield table, rows.with_columns(*ids, *concepts)


def _time(database: Database, table: TextTable, rows: pl.DataFrame, date: str, clock: str) -> pl.Expr:
    """The date is the required one; a datetime counts only on the same day, as some are filled with 1970."""
    day, exact = (pl.lit(table.times(rows, key, database.options.date_order)) for key in (date, clock))
    return pl.when(day.is_null() | (exact.dt.date() == day.dt.date())).then(exact).otherwise(day)


def _add_people(database: Database) -> None:
    needed = {"patient_id": ["person_id"], "year": ["year_of_birth"]}
    optional = {
        "month": ["month_of_birth"],
        "day": ["day_of_birth"],
        "sex_concept": ["gender_concept_id"],
        "sex": ["gender_source_value"],
    }
    people = []
    for table, rows in _batches(database, "person", needed, optional):
        year, month, day = (
            pl.lit(table.whole_numbers(rows, key)).cast(pl.String) for key in ("year", "month", "day")
        )
        spellings = (
            pl.concat_str(year, *rest, separator="-")
            for rest in ((month, day), (month, pl.lit("1")), (pl.lit("1-1"),))
        )
        birth = pl.coalesce(
            text.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False) for text in spellings
        )
        sex = meanings_of("sex", "omop:" + rows["sex_concept"]).cast(pl.String).fill_null(rows["sex"])
        people.append(rows.select("patient_id", sex=sex, birth=birth))
    if not people:
        raise InputError("the table person has no rows", file=database.place, fix="Export it again.")
    database.builder.add_patients("person", pl.concat(people))

    needed = {
        "patient_id": ["person_id"],
        "visit_id": ["visit_occurrence_id"],
        "start": ["visit_start_date", "visit_start_datetime"],
    }
    optional = {
        "start_clock": ["visit_start_datetime"],
        "end": ["visit_end_date"],
        "end_clock": ["visit_end_datetime"],
    }
    visits = [
        rows.select(
            "patient_id",
            "visit_id",
            **{key: _time(database, table, rows, key, f"{key}_clock") for key in ("start", "end")},
        )
        for table, rows in _batches(database, "visit_occurrence", needed, optional)
    ]
    if visits:
        database.builder.add_visits(
            "visit_occurrence", pl.concat(visits).sort(pl.col("visit_id").str.len_bytes(), "visit_id")
        )


class _Export:
    def __init__(self, database: Database) -> None:
        self.database, self.builder = database, database.builder
        used, drugs, unmapped = set[str](), set[str](), set[str]()
        for name in _EVENTS if "concept" in database.files else ():
            needed, optional = (
                {key: names for key, names in group.items() if key.endswith("concept")}
                for group in self._columns(name)
            )
            for _, rows in _batches(database, name, needed, optional):
                used.update(*(rows[key].drop_nulls().unique() for key in (*needed, *optional)))
                unmapped.update(
                    rows["source_concept"].filter(rows["concept"].is_null()).drop_nulls().unique()
                )
                if name == "drug_exposure":
                    drugs.update(rows["concept"].drop_nulls().unique())
        self.vocabulary = Vocabulary(database, used, drugs, unmapped)

    def _columns(self, name: str) -> tuple[Columns, Columns]:
        prefix, start = _EVENTS[name]
        needed = {
            "patient_id": ["person_id"],
            "concept": [f"{prefix}_concept_id"],
            "date": [f"{start}_date", f"{start}_datetime"],
        }
        optional = {
            "visit_id": ["visit_occurrence_id"],
            "clock": [f"{start}_datetime"],
            "source_concept": [f"{prefix}_source_concept_id"],
            "source_value": [f"{prefix}_source_value"],
        }
        return needed, {**optional, **_DETAILS.get(name, {})}

    def _events(self, name: str) -> Iterator[tuple[TextTable, pl.DataFrame]]:
        for table, rows in _batches(self.database, name, *self._columns(name)):
            rows = rows.with_columns(time=_time(self.database, table, rows, "date", "clock")).drop(
                "date", "clock"
            )
            yield table, rows.with_columns(reasons_of(rows["status"])) if "status" in rows else rows

    def _concept(self, number: str | None, source_number: str | None) -> Concept | None:
        """The standard concept, else the one that the source concept maps to, else the source concept."""
        mapped = self.vocabulary.standard.get(source_number or "", [])
        numbers = [number, *(mapped if len(mapped) == 1 else ()), source_number]
        return next(filter(None, map(self.vocabulary.find, numbers)), None)

    def _code(
        self, source: Source, number: str | None, source_number: str | None, value: str | None
    ) -> Meaning:
        if concept := self._concept(number, source_number):
            return clinical_code(source, concept.system, concept.code, concept.name)
        # Digits alone could be of any system, but an ICD code with a letter or a dot shows itself.
        is_icd = value and not value.isdigit() and parse_code(value, source).is_icd
        if (number or source_number) and not is_icd:
            return clinical_code(source, "omop", number or source_number, value if _is_name(value) else None)
        return clinical_code(source, None, value)

    def add_clinical_facts(self) -> None:
        for name, source in (
            ("condition_occurrence", Source.DIAGNOSIS),
            ("procedure_occurrence", Source.PROCEDURE),
        ):
            read = partial(self._code, source)
            for _, rows in self._events(name):
                self.builder.add_facts(name, source, rows, _CODED, read)
                if source is Source.DIAGNOSIS:
                    self._add_allergies(
                        None, rows.with_columns(value_concept=None, text=None).filter(self._is_allergy())
                    )

    def _drug(
        self,
        map_drug: DrugMapper,
        number: str | None,
        source_number: str | None,
        value: str | None,
        route_number: str | None,
        route: str | None,
    ) -> Meaning:
        standard = self.vocabulary.standard.get(source_number or "", [])
        if not number and len(standard) > 1:  # A combination may map to each of its drugs.
            return merged([self._drug(map_drug, one, None, None, route_number, route) for one in standard])
        numbers = [one for one in (number, *standard[:1], source_number) if one]
        concepts = list(filter(None, map(self.vocabulary.find, numbers)))
        codes = [drug_code(concept.system, concept.code) for concept in concepts] + [
            f"omop:{one}" for one in numbers
        ]
        if value and not _is_name(value):
            codes.append(drug_code("ndc" if NDC.fullmatch(value) else "source", value))
        names = (*(concept.name for concept in concepts), value if _is_name(value) else None)
        ingredients = next(filter(None, map(self.vocabulary.ingredients.get, numbers)), [])
        parts = tuple(DrugEntry((one.name,), (drug_code(one.system, one.code),)) for one in ingredients)
        way = self.vocabulary.find(route_number)
        routes = [way and f"{way.system}:{way.code}", way and way.name, f"omop:{route_number}", route]
        return map_drug(DrugEntry(names, tuple(codes), next(filter(read_route, routes), None), parts))

    def add_drugs(self) -> None:
        spelled = [*_CODED, "route_concept", "route"]
        read = partial(self._drug, self.builder.map_order)
        lasting = []
        for table, rows in self._events("drug_exposure"):
            rows = table.numbers(rows, ["refills", "days"])
            fills = pl.col("refills").fill_null(0).clip(0) + 1
            days = (pl.col("days") * fills).clip(0, _LONGEST_SUPPLY).cast(pl.Int64)
            stated = table.times(rows, "end", self.builder.options.date_order)
            rows = rows.with_columns(end=pl.coalesce(stated, pl.col("time") + pl.duration(days=days - 1)))
            self.builder.add_facts("drug_exposure", Source.MEDICATION, rows, spelled, read)
            # A later batch may add a later visit, so only what has ended is let go here.
            rows = rows.filter(pl.col("drop").is_null(), pl.col("end") > pl.col("time"))
            lasting.append(self._reaching_last_visit(rows.select("patient_id", "time", "end", *spelled)))
        if lasting:
            running = self._reaching_last_visit(pl.concat(lasting).drop("last"))
            self.builder.add_to_list(
                None,
                "active_medications",
                running.filter(pl.col("time") < pl.col("last")),
                spelled,
                partial(self._drug, self.builder.map_active),
            )

    def _reaching_last_visit(self, rows: pl.DataFrame) -> pl.DataFrame:
        timeline = self.builder.timeline
        last = timeline.visits.group_by("patient").agg(last=pl.max("start").dt.truncate("1d"))
        last = last.join(timeline.patients, "patient").select("patient_id", "last")
        return rows.join(last, "patient_id").filter(pl.col("end") >= pl.col("last"))

    def _is_allergy(self) -> pl.Expr:
        named = [
            number
            for number, concept in self.vocabulary.concepts.items()
            if _ALLERGY.search(concept.name or "")
        ]
        is_coded = pl.col("concept", "source_concept").is_in([*named, _ALLERGY_TO_DRUG])
        # Without the vocabulary, or where the row was not mapped, only its own words can tell.
        is_said = pl.col("source_value").str.contains(f"(?i){_ALLERGY.pattern}")
        is_unnamed = ~pl.col("concept").is_in(list(self.vocabulary.concepts)).fill_null(False)
        return pl.any_horizontal(is_coded, is_said & is_unnamed).fill_null(False)

    def _allergy(
        self,
        number: str | None,
        source_number: str | None,
        value: str | None,
        value_number: str | None,
        text: str | None,
    ) -> Meaning:
        """ "Allergy to drug" has the drug as its value; "Allergy to penicillin" has it in its name."""
        names = [
            self.vocabulary.name(value_number),
            text,
            *map(self.vocabulary.name, (source_number, number)),
        ]
        names.insert(2 if number == _ALLERGY_TO_DRUG else len(names), value if _is_name(value) else None)
        codes = (f"omop:{value_number}",) if value_number else ()
        return map_allergy(DrugEntry(tuple(names) if any(names) or codes else ("unnamed allergen",), codes))

    def _add_allergies(self, table: str | None, rows: pl.DataFrame) -> None:
        rows = rows.cast({"value_concept": pl.String, "text": pl.String})
        self.builder.add_to_list(table, "allergies", rows, [*_CODED, "value_concept", "text"], self._allergy)

    def add_observations(self) -> None:
        """OMOP files allergies here, and the ICD codes for history and status, such as Z79."""

        def history(number: str | None, source_number: str | None, value: str | None) -> Meaning:
            concept = self.vocabulary.find(source_number)
            if concept and concept.system.startswith("icd"):
                return clinical_code(Source.DIAGNOSIS, concept.system, concept.code)
            return Meaning(drop=Reason.NOT_USED)

        for _, rows in self._events("observation"):
            self._add_allergies("observation", rows.filter(self._is_allergy()))
            self.builder.add_facts(
                "observation", Source.DIAGNOSIS, rows.filter(~self._is_allergy()), _CODED, history
            )

    def _test(
        self, number: str | None, source_number: str | None, value: str | None
    ) -> tuple[str | None, ...]:
        if concept := self._concept(number, source_number):
            return concept[:3]
        if number and not re.fullmatch(r"\d+-\d", value or ""):
            return "omop", number, value if _is_name(value) else None
        return None, value, None

    def add_labs(self) -> None:
        coding = dict.fromkeys(("system", "code", "name"), pl.String)
        units = {
            number: concept.code
            for number, concept in self.vocabulary.concepts.items()
            if concept.system == "ucum"
        }
        for table, rows in self._events("measurement"):
            tests = rows.select(_CODED).unique()
            tests = tests.hstack(
                pl.DataFrame([self._test(*test) for test in tests.rows()], coding, orient="row")
            )
            flags = {
                number: f"omop:{number}"
                if meaning_of("lab flag", f"omop:{number}")
                else self.vocabulary.name(number)
                for number in rows["value_concept"].drop_nulls().unique()
            }
            rows = rows.with_columns(
                flag=meanings_of("lab flag", rows["value_concept"].replace(flags)),
                comparator="omop:" + table.ids(rows, "operator"),
                unit=pl.col("unit_concept").replace_strict(
                    units, default=pl.col("unit"), return_dtype=pl.String
                ),
            )
            # Some write no range as 0 to 0.
            is_zero = pl.col("low", "high").str.replace(",", ".").cast(pl.Float64, strict=False).eq_missing(0)
            rows = rows.with_columns(pl.when(~pl.all_horizontal(is_zero)).then(pl.col("low", "high")))
            rows = judged_from_text(table, rows.join(tests, _CODED, nulls_equal=True))
            self.builder.add_labs("measurement", rows, list(coding), lab_code)


def _is_name(source_value: str | None) -> bool:
    return bool(source_value and re.search(r"[^\W\d]{3}", source_value))
