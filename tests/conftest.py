import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_site_tables(tmp_path_factory):
    """Tests never see, or change, the tables that the developer has added."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RXLUCID_KNOWLEDGE", str(tmp_path_factory.mktemp("knowledge")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, which users and fresh clones do not have."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the outside data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a process of its own."""

    def run(*arguments, stdin=None):
        command = [str(Path(sys.executable).with_name("rxlucid")), *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)

    return run
