from pathlib import Path

import polars as pl
import pytest

import rxlucid.drugs
from rxlucid.core.knowledge import read_rows
from rxlucid.records.code_names import ICD_TITLES
from rxlucid.records.codes import Source, parse_code
from rxlucid.records.simulation.long_tail import load_long_tail
from rxlucid.records.simulation.shapes import SHAPES
from rxlucid.records.simulation.tables import DATA, UNEXPLAINED, load_tables

every_shape = pytest.mark.parametrize("shape", SHAPES)


@pytest.mark.parametrize("path", sorted(DATA.glob("*.tsv")), ids=lambda path: path.name)
def test_tables_are_sorted_without_repeats(path):
    rows = [tuple(row.values()) for row in read_rows(path)]
    keys = [row[:2] if row[0] in list(Source) else row[:1] for row in rows]
    assert keys == sorted(set(keys))


@every_shape
def test_codes_are_real_and_dotted_as_people_write_them(shape):
    system = SHAPES[shape].system
    real = set(pl.read_parquet(ICD_TITLES).filter(system=system).select("source", "code").rows())
    codes = [(one.source, code) for code, one in load_tables(shape).conditions.items()]
    codes += [
        (source, code) for source in SHAPES[shape].tails for code in load_long_tail(shape, source).codes
    ]
    assert len(set(codes)) == len(codes)
    for source, text in codes:
        code = parse_code(f"{system}:{text}", source)
        assert (source.value, code.value.upper()) in real
        undotted = (system, source) == ("icd10", Source.PROCEDURE) or len(code.value) == code.category_length
        assert text.find(".") == (-1 if undotted else code.category_length), text


@every_shape
def test_drugs_are_canonical_ingredients(shape):
    ingredients = read_rows(Path(rxlucid.drugs.__file__).with_name("data") / "ingredients.tsv")
    tables = load_tables(shape)
    assert set(tables.drugs) - {row["ingredient"] for row in ingredients} == set()
    assert tables.unexplained.drugs <= set(tables.drugs)


@every_shape
def test_conditions_are_in_range_and_name_what_exists(shape):
    tables = load_tables(shape)
    for one in tables.conditions.values():
        assert 0 < one.rate <= 1 and 0 <= one.persists <= 1 and 0 <= one.female_share <= 1
        assert 18 <= one.youngest < one.oldest <= 99 and one.per_decade > 0
        assert {*one.needs, *one.risks} <= set(tables.conditions)
        assert all(name in tables.therapies and 0 < chance <= 1 for name, chance in one.therapies.items())
    assert all(set(therapy.after) <= set(tables.therapies) for therapy in tables.therapies.values())


@pytest.mark.parametrize("formulary", sorted({shape.formulary for shape in SHAPES.values()}))
def test_each_therapy_is_used_and_avoids_what_exists(formulary):
    users = [load_tables(name) for name, shape in SHAPES.items() if shape.formulary == formulary]
    therapies = {name: therapy for tables in users for name, therapy in tables.therapies.items()}
    codes = {code for tables in users for code in tables.conditions}
    rows = read_rows(DATA / f"{formulary}_therapies.tsv")
    assert {row["therapy"] for row in rows} == {*therapies, UNEXPLAINED}
    assert all(set(therapy.avoid) <= {*therapies, *codes} for therapy in therapies.values())


def test_allergies_bar_drugs_that_are_prescribed():
    prescribed = {drug for shape in SHAPES for drug in load_tables(shape).drugs}
    for allergy in load_tables("outpatient").allergies:
        assert allergy.avoided and allergy.avoided - prescribed == set()


@pytest.mark.parametrize("source", [Source.DIAGNOSIS, Source.PROCEDURE])
def test_the_common_codes_lead_the_long_tail(source):
    common = {row["code"] for row in read_rows(DATA / "long_tail_common.tsv") if row["source"] == source}
    assert set(load_long_tail("icu", source).codes[: len(common)]) == common
