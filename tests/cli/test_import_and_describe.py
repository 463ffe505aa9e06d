import json

import pytest

from rxlucid.api.describe import describe
from rxlucid.api.importing import import_cohort
from rxlucid.core.errors import InputError

TABLE = """who,date,dx,drug
1,2024-01-15,E11.9;I10,metformin
1,2024-02-15,I10,<b>zyxqor\x1b[2J
2,2024-01-15,I10,saline flush
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    return tmp_path / "a.csv"


def test_import_describe_and_export(cli, table, tmp_path):
    cohort, page = tmp_path / "cohort.jsonl", tmp_path / "cohort.html"
    refused = cli("import", "table", table, "-o", cohort)
    assert (refused.returncode, cohort.exists()) == (2, False) and "--column patient=NAME" in refused.stderr
    summary = json.loads(
        cli("import", "table", table, "-o", cohort, "--column", "patient=who", "--json").stdout
    )
    keys = ("patients", "visits", "medication_rows", "medication_rows_mapped", "dropped")
    assert [summary[key] for key in keys] == [2, 3, 2, 1, {"not_a_drug": 1}]

    text = cli("describe", cohort).stdout
    assert "Essential (primary) hypertension" in text and "a carrier, flush" in text and "\x1b" not in text
    figures = json.loads(cli("describe", cohort, "--json", "--html", page).stdout)
    assert (figures["mean_visits_per_patient"], figures["diagnoses"]["max_per_visit"]) == (1.5, 2)
    assert figures["imported"] == summary
    assert "&lt;b&gt;zyxqor" in page.read_text() and "<b>" not in page.read_text()

    assert cli("export", "meds", cohort, "-o", tmp_path / "meds").returncode == 0
    assert import_cohort("meds", tmp_path / "meds").summary.facts == summary["facts"]


def test_a_summary_is_not_shown_for_a_cohort_that_has_changed(table, tmp_path):
    cohort = tmp_path / "cohort.jsonl"
    import_cohort("table", table, cohort, columns={"patient": "who"})
    assert describe(cohort).imported is not None
    cohort.write_text(cohort.read_text().splitlines()[0])
    assert describe(cohort).imported is None


def test_a_long_tail_shares_the_last_bar():
    patients = [
        {"patient_id": count, "visits": [{}] * (count % 3 + 1 if count else 500)} for count in range(61)
    ]
    bars = describe(patients).visits_per_patient
    assert [(bar.label, bar.count) for bar in bars] == [("1", 20), ("2", 20), ("3", 20), ("4+", 1)]


def test_a_source_is_never_overwritten_and_no_option_is_passed_over(table):
    with pytest.raises(InputError, match="is among the sources"):
        import_cohort("table", table.parent, table)
    with pytest.raises(InputError, match="--preset is not for table"):
        import_cohort("table", table, preset="paper")
    assert table.read_text() == TABLE


def test_a_cohort_written_among_its_sources_is_not_read_as_one(table):
    first, second = (
        import_cohort("table", table.parent, table.parent / "cohort.parquet", columns={"patient": "who"})
        for _ in range(2)
    )
    assert first.summary == second.summary
