"""Drug classes by the names that people use for them."""

from functools import cache

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs import atc, catalog
from rxlucid.drugs.catalog import DRUG_DATA
from rxlucid.drugs.lexicon import name_key, table_key


def class_codes(name: str) -> tuple[str, ...]:
    """The ATC classes that a class word covers."""
    return tuple(listed(_class_words()[name]["atc"]))


@cache
def class_members(name: str) -> tuple[str, ...]:
    """The ingredients that a class word covers; none where it is too vague to say."""
    by_code = {member.ingredient for code in class_codes(name) for member in atc.members(code)}
    row = _class_words()[name]
    return tuple(sorted(by_code.union(listed(row["also"])).difference(listed(row["except"]))))


def members_named(name: str) -> tuple[str, ...]:
    """Those of the class word that has this name, if there is one."""
    found = _class_word_names().get(table_key(name))
    return class_members(found) if found else ()


def atc_class_named(text: str) -> str | None:
    """The code of the ATC class that has just this name."""
    return _atc_class_names().get(name_key(text))


@cache
def _class_words() -> dict[str, dict[str, str]]:
    return {row["class"]: row for row in read_rows(DRUG_DATA / "class_words.tsv")}


@cache
def _class_word_names() -> dict[str, str]:
    rows = _class_words().items()
    return {table_key(name): word for word, row in rows for name in (word, *listed(row["other_names"]))}


@cache
def _atc_class_names() -> dict[str, str]:
    # Where a class repeats the name of the one above it, the wider one wins.
    return {name_key(one.name): code for code, one in reversed(catalog.atc_classes().items())}
