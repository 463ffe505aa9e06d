"""The page that describes a cohort."""

from pathlib import Path

from rxlucid.core.files import PathLike, require_other_file
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.summary import Description
from rxlucid.report.page import write_page


def write_description(path: PathLike, description: Description, origin: str | None) -> None:
    require_other_file(path, origin)
    reasons = {reason.value: reason.description for reason in Reason}
    write_page(path, "cohort.html", cohort=description, name=Path(origin or "Cohort").name, reasons=reasons)
