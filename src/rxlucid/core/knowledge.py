"""Reading the tab-separated tables that ship with the package."""

from pathlib import Path

CORE_DATA = Path(__file__).with_name("data")


def read_rows(path: Path) -> list[dict[str, str]]:
    """The rows below the header, each by column name."""
    header, *lines = path.read_text(encoding="utf-8").splitlines()
    columns = header.split("\t")
    return [dict(zip(columns, line.split("\t"), strict=True)) for line in lines]


def listed(cell: str) -> list[str]:
    """The values of a cell that holds several, which bars divide."""
    return cell.split("|") if cell else []


def spelling_key(text: str) -> str:
    """A term as the tables spell it: `P.O.` is `po` and `G-Tube` is `g tube`."""
    return " ".join(text.lower().replace(".", "").replace("-", " ").replace("_", " ").split())
