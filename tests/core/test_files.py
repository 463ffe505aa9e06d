import gzip

import pytest

from rxlucid import InputError
from rxlucid.core import scratch
from rxlucid.core.files import open_text, replacing, together, write_bytes


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(InputError, match="No space"), write_bytes(tmp_path / "out") as stream:
        stream.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_replacing_a_private_file_keeps_it_private(tmp_path):
    (tmp_path / "out.gz").touch(mode=0o600)
    with write_bytes(tmp_path / "out.gz") as stream:
        stream.write("é".encode())
    with open_text(tmp_path / "out.gz") as text:
        assert text.read() == "é"
    assert (tmp_path / "out.gz").stat().st_mode & 0o777 == 0o600


def test_a_file_never_replaces_a_folder(tmp_path):
    (tmp_path / "folder" / "inner").mkdir(parents=True)
    with pytest.raises(InputError, match="cannot be written"), write_bytes(tmp_path / "folder") as stream:
        stream.write(b"x")
    assert (tmp_path / "folder" / "inner").is_dir()


def test_outputs_written_together_land_together_or_not_at_all(tmp_path):
    with pytest.raises(InputError, match="second"), together():
        with write_bytes(tmp_path / "first") as stream:
            stream.write(b"new")
        with write_bytes(tmp_path / "second"):
            raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())


def test_a_broken_input_is_not_blamed_on_the_output(tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"line\n") + b"rubbish")
    with pytest.raises(InputError, match=r"in\.gz: is not a whole gzip"):  # noqa: SIM117
        with open_text(tmp_path / "in.gz") as text, write_bytes(tmp_path / "out"):
            text.read()


def test_without_a_swap_a_folder_that_a_killed_run_set_aside_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "_exchanged", lambda *_: False)
    (tmp_path / ".model.0.part" / "old" / "earlier").mkdir(parents=True)
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "model"):
        raise KeyboardInterrupt
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["earlier", "model"]
    with replacing(tmp_path / "model") as fresh:
        (fresh / "later").mkdir(parents=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["later", "model"]
