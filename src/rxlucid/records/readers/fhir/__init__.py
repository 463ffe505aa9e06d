"""FHIR R4: bulk NDJSON, Bundles, and resources already in memory."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.core.memory import collector_paused
from rxlucid.records.readers.fhir.elements import Json
from rxlucid.records.readers.fhir.feeding import feed
from rxlucid.records.readers.fhir.files import KINDS, documents
from rxlucid.records.readers.fhir.resources import Resources
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.drug_mapping import DrugMapper
from rxlucid.records.readers.pipeline.finishing import finish
from rxlucid.records.readers.pipeline.folders import source_files
from rxlucid.records.readers.pipeline.ledger import Imported
from rxlucid.records.readers.pipeline.meanings import Meaning
from rxlucid.records.readers.pipeline.options import Options

__all__ = ["ordered_drug", "read_fhir", "read_resources"]


@collector_paused()
def read_fhir(sources: Sequence[PathLike], builder: Builder) -> None:
    resources = Resources()
    for path in source_files(sources, KINDS):
        count = 0
        for line, document in documents(path):
            try:
                count += resources.add(document)
            except InputError as error:
                raise InputError(error.cause, file=path, line=line, fix=error.fix) from None
        if not count:
            builder.ledger.notes.append(f"{path.name} holds no FHIR resource.")
    feed(resources, builder, fetched=None, now=None)


def read_resources(
    documents: Iterable[Json],
    *,
    fetched: Collection[str] | None = None,
    now: datetime | None = None,
    options: Options | None = None,
) -> Imported:
    """A cohort from parsed resources or Bundles. It is empty where no patient has a visit.

    `fetched` names the resource types that were searched to the last page. A patient with no allergy has
    `[]` only if it names AllergyIntolerance, and one with no active drug only if it names MedicationRequest;
    otherwise these are unknown. Without `fetched`, the rule for files holds.
    `now` adds a visit at that time, with the lasting conditions, unless an encounter is under way.
    """
    resources, builder = _gathered(documents), Builder(options or Options())
    feed(resources, builder, fetched, now)
    return finish(builder, "fhir")


def ordered_drug(request: Json, context: Iterable[Json] = ()) -> Meaning:
    """The ingredients of one MedicationRequest of any status; `context` holds the Medications it may cite.

    `codes` holds (code, name) pairs: ingredients, or where `mapped` is false the source's code and name.
    """
    resources = _gathered(context)
    return DrugMapper("ingredient")(resources.drug_entry(resources.drug_of(request)))


def _gathered(documents: Iterable[Json]) -> Resources:
    resources = Resources()
    for document in documents:
        resources.add(document)
    return resources
