import pytest

from rxlucid.core.errors import InputError
from rxlucid.drugs import store


@pytest.fixture(autouse=True)
def knowledge(tmp_path, monkeypatch):
    folder = tmp_path / "site #1?"
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(folder))
    return folder


def test_a_saved_table_reads_like_a_dictionary():
    store.save("rxnorm", "RxNorm", "2026-11", [("ndc:1", ["a"]), ("rx:1", {"b": 2})], {"codes": 2})
    (table,) = store.tables("rxnorm")
    assert (table.name, table.version, table.details) == ("rxnorm", "2026-11", {"codes": 2})
    assert dict(table) == {"ndc:1": ["a"], "rx:1": {"b": 2}}
    assert table.get("absent") is None
    assert table.load("ndc:") == {"ndc:1": ["a"]}
    assert store.tables("pairs") == []


def test_looking_makes_no_folder(knowledge):
    assert store.tables() == []
    assert not knowledge.exists()


def test_a_failed_save_leaves_the_earlier_table(knowledge):
    def broken():
        yield "a", 2
        raise InputError("bad row")

    store.save("pairs", "site", "1", [("a", 1)])
    with pytest.raises(InputError, match="bad row"):
        store.save("pairs", "site", "2", broken())
    assert [(table.version, table["a"]) for table in store.tables()] == [("1", 1)]
    assert [path.name for path in knowledge.iterdir()] == ["site.sqlite"]


def test_the_fingerprint_follows_changes():
    seen = {store.fingerprint()}
    for version in "12":
        store.save("pairs", "site", version, [])
        seen.add(store.fingerprint())
    assert len(seen) == 3


def test_a_damaged_table_is_named_and_can_be_removed(knowledge):
    store.save("pairs", "site", "1", []).path.write_text("not a database " * 100)
    with pytest.raises(InputError, match="knowledge remove site"):
        store.tables()
    store.remove("site")
    assert store.tables() == []


def test_another_format_version_is_refused(monkeypatch):
    store.save("pairs", "site", "1", [])
    monkeypatch.setattr(store, "FORMAT_VERSION", 2)
    with pytest.raises(InputError, match="has format 1, not 2"):
        store.tables()


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".hidden"])
def test_a_name_cannot_leave_the_folder(name):
    with pytest.raises(InputError, match="cannot be a table's name"):
        store.save("pairs", name, "1", [])
