import textwrap

import pytest

from rxlucid.api.importing import import_cohort


@pytest.fixture(autouse=True)
def no_added_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("RXLUCID_KNOWLEDGE", str(tmp_path / "knowledge"))


@pytest.fixture
def folder(tmp_path):
    """Write files from their text, and give their folder."""

    def write(files):
        root = tmp_path / "export"
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return root

    return write


@pytest.fixture
def imported():
    """Import, check that every row is accounted for, and give the patients by id with the summary."""

    def run(format, sources, **options):
        result = import_cohort(format, sources, **options)
        for count in result.summary.tables.values():
            assert count.rows_in == count.rows_kept + sum(count.dropped.values())
        return {one["patient_id"]: one for one in result.cohort.to_frame().to_dicts()}, result.summary

    return run
