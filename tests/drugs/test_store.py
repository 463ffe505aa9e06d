import pytest

from rxlucid.core.errors import InputError
from rxlucid.drugs import store
from rxlucid.drugs.names import resolve
from rxlucid.drugs.screen import Screen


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


def test_names_that_are_not_known_share_one_look_at_the_folder(monkeypatch):
    looks, scandir = [], store.os.scandir
    monkeypatch.setattr(store, "RECENT_SECONDS", 3600)
    monkeypatch.setattr(store.os, "scandir", lambda path: looks.append(path) or scandir(path))
    assert not any(resolve(f"rxnorm:{code}").complete for code in range(1, 50))
    assert len(looks) == 1
    store.save("rxnorm", "mine", "1", [("rxnorm:7", {"name": "warfarin"})])
    assert resolve("rxnorm:7").ingredients == ("warfarin",)
    store.remove("mine")
    assert not resolve("rxnorm:7").complete


def test_a_table_that_another_process_adds_is_seen_soon(monkeypatch, knowledge):
    path = store.save("rxnorm", "mine", "1", [("rxnorm:7", {"name": "warfarin"})]).path
    aside = path.rename(knowledge / "aside")
    assert not resolve("rxnorm:7").complete
    aside.rename(path)
    monkeypatch.setattr(store, "RECENT_SECONDS", 0)
    assert resolve("rxnorm:7").complete


def test_a_broken_link_is_reported_and_not_passed_over(knowledge):
    knowledge.mkdir()
    (knowledge / "lost.sqlite").symlink_to(knowledge / "nowhere")
    with pytest.raises(InputError, match="cannot be opened"):
        store.tables()


def test_a_row_that_was_added_before_its_name_was_known_still_applies():
    row = [3, "Listed.", ""]
    store.save(
        "pairs", "old", "1", [("name:vanrafia", {"cetirizine": row}), ("cetirizine", {"name:vanrafia": row})]
    )
    (alert,) = Screen().check(["atrasentan", "cetirizine"]).alerts
    assert (alert.severity, alert.effect) == ("major", "Listed.")
