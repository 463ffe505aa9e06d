import re
from collections import Counter

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route
from rxlucid.core.tables import column_key
from rxlucid.records.readers.meds import default_patterns
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.terms import DATA, spellings


def test_terms_are_sorted_and_each_spelling_has_one_meaning():
    rows = read_rows(DATA / "import_terms.tsv")
    keys = [(row["topic"], row["meaning"]) for row in rows]
    assert keys == sorted(set(keys))
    meanings = {
        (row["topic"], column_key(word) or word, row["meaning"])
        for row in rows
        for word in listed(row["spellings"])
    }
    assert max(Counter(meaning[:2] for meaning in meanings).values()) == 1
    assert set(spellings("not a fact")) <= set(Reason) and set(spellings("route")) <= set(Route)


def test_lab_ranges_have_valid_loinc_codes_and_ordered_limits():
    for row in read_rows(DATA / "lab_ranges.tsv"):
        assert float(row["low"] or 0) < float(row["high"] or "inf") and (row["low"] or row["high"])
        for code in listed(row["loinc"]):
            digits = [int(digit) for digit in reversed(code.replace("-", ""))]
            doubled = [sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)]
            assert sum(doubled) % 10 == 0, code  # LOINC's check digit.


def test_meds_patterns_use_known_groups():
    groups = {group for _, pattern in default_patterns() for group in re.compile(pattern).groupindex}
    assert groups == {"system", "code", "unit", "flag", "status"}
