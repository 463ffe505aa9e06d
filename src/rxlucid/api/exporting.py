"""Writing a cohort for other tools."""

from rxlucid.core.files import PathLike
from rxlucid.records.meds_export import write_meds
from rxlucid.records.readers.patients import Patients, read_cohort


def export_meds(cohort: Patients, folder: PathLike) -> None:
    """Write a MEDS data set into a new or empty folder, or in place of an earlier export."""
    write_meds(read_cohort(cohort), folder)
