"""Describing a cohort."""

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.records.readers.patients import Patients, read_cohort
from rxlucid.records.readers.pipeline.ledger import Imported
from rxlucid.records.summary import Description, describe_cohort


def describe(cohort: Patients | Imported, *, top: int = 10, html: PathLike | None = None) -> Description:
    """The paper's Table 2, the `top` commonest codes of each kind, and what the import dropped.

    With `html`, a page with charts is written there.
    """
    if top < 0:
        raise InputError(f"--top is {top}", fix="Give 0 or more.")
    summary = cohort.summary if isinstance(cohort, Imported) else None
    patients = cohort.cohort if isinstance(cohort, Imported) else read_cohort(cohort)
    description = describe_cohort(patients, top, summary)
    if html is not None:
        from rxlucid.report.cohort import write_description

        write_description(html, description, patients.origin)
    return description
