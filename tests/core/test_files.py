import pytest

from rxlucid import InputError
from rxlucid.core.files import open_text, write_bytes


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
