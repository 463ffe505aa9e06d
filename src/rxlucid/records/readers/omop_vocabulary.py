"""The few thousand OMOP concepts that an export uses, out of the millions in its vocabulary tables."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from rxlucid.records.readers.pipeline.folders import Database
from rxlucid.records.readers.pipeline.meanings import local_system, system_named

TABLES = ("concept", "concept_ancestor", "concept_relationship")


class Concept(NamedTuple):
    system: str
    code: str
    name: str | None
    is_ingredient: bool


class Vocabulary:
    """`standard` leads from source concepts, and `ingredients` from drug concepts; all may be empty."""

    def __init__(self, database: Database, used: set[str], drugs: set[str], unmapped: set[str]) -> None:
        self._database = database
        self.standard: dict[str, list[str]] = {}
        columns = ["concept_id_1", "concept_id_2", "relationship_id"]
        for source, target, relation, invalid in self._rows(
            "concept_relationship", columns, ["invalid_reason"], unmapped
        ):
            if relation == "Maps to" and not invalid:
                self.standard.setdefault(source, []).append(target)
        targets = {target for found in self.standard.values() for target in found}

        ancestors: dict[str, list[str]] = {}
        columns = ["descendant_concept_id", "ancestor_concept_id"]
        for drug, ancestor in self._rows("concept_ancestor", columns, [], drugs | targets):
            ancestors.setdefault(drug, []).append(ancestor)

        wanted = used | targets | {one for found in ancestors.values() for one in found}
        columns = ["concept_id", "vocabulary_id", "concept_code", "concept_name"]
        self.concepts = {
            number: Concept(system_named(system) or local_system(system), code, name, kind == "Ingredient")
            for number, system, code, name, kind in self._rows(
                "concept", columns, ["concept_class_id"], wanted
            )
            if system and code
        }
        self.ingredients = {
            drug: [
                self.concepts[one]
                for one in sorted(found)
                if one in self.concepts and self.concepts[one].is_ingredient
            ]
            for drug, found in ancestors.items()
        }

    def find(self, number: str | None) -> Concept | None:
        return self.concepts.get(number or "")

    def name(self, number: str | None) -> str | None:
        return concept.name if (concept := self.find(number)) else None

    def _rows(
        self, name: str, needed: list[str], optional: list[str], keys: Collection[str]
    ) -> Iterator[tuple[str, ...]]:
        """The rows whose first needed column is one of the keys."""
        for table in self._database.tables(name, needed) if keys else ():
            # Athena's files are tab-separated and have no quoting, so a name may hold a lone quote.
            if table.header.separator == "\t":
                table = replace(table, quoted=False)
            columns = ({column: [column] for column in names} for names in (needed, optional))
            for rows in self._database.read(table, *columns):
                rows = rows.with_columns(
                    table.ids(rows, column) for column in needed if "concept_id" in column
                )
                yield from (
                    rows.filter(pl.col(needed[0]).is_in(list(keys))).select(*needed, *optional).iter_rows()
                )
