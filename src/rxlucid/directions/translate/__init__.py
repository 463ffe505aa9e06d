"""PharmMT: a neural translator that learns a pharmacy's wording, behind the grammar's checks."""

from pathlib import Path

DATA = Path(__file__).with_name("data")
SHIPPED_MODEL = DATA / "model"
