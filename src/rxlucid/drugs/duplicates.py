"""The same ingredient twice, and two members of a class that is given one at a time."""

from functools import cache

from rxlucid.drugs.alerts import Finding, Severity, sentence
from rxlucid.drugs.order_text import ingredient_roles
from rxlucid.drugs.properties import Exposure, classes_among, drug_classes

HARMFUL_IF_DOUBLED, NEVER_A_DUPLICATE = "harmful_if_doubled", "never_a_duplicate"


def findings(one: Exposure, other: Exposure, entries: tuple[str, str]) -> list[Finding]:
    """`entries` are the two that hold them, as the list has them."""
    if one.ingredient == other.ingredient:
        # Timolol eye drops beside the tablet are not the same order twice, nor is saline in two bags.
        return [_same_ingredient(one, entries)] if one.key == other.key and not _is_vehicle(one) else []
    shared = _single_classes(one) & _single_classes(other)
    if not shared:
        return []
    name = max(sorted(shared), key=lambda name: (drug_classes()[name].duplicate, -one.terms.index(name)))
    group = drug_classes()[name]
    effect = sentence(f"{' and '.join(sorted([one.ingredient, other.ingredient]))} are both {group.label}.")
    advice = "Check that both are meant. If one replaces the other, stop the earlier one."
    return [Finding(group.duplicate, effect, advice, rule=f"duplicate-{name.replace('_', '-')}")]


def duplicate_keys(drug: Exposure) -> frozenset[str]:
    """Two drugs can be duplicates only if they share one of these."""
    return _single_classes(drug) | {drug.ingredient}


def _same_ingredient(drug: Exposure, entries: tuple[str, str]) -> Finding:
    ranks = [Severity.MODERATE.rank, *(drug_classes()[name].duplicate for name in _single_classes(drug))]
    return Finding(
        Severity.MAJOR.rank if HARMFUL_IF_DOUBLED in drug.terms else max(ranks),
        f"Both {' and '.join(sorted(entries))} hold {drug.ingredient}, so the doses add up.",
        f"Keep one, or check that both are meant and that the daily total of {drug.ingredient} is safe.",
        rule="duplicate-ingredient",
    )


@cache
def _single_classes(drug: Exposure) -> frozenset[str]:
    return frozenset(name for name, group in classes_among(drug.terms).items() if group.duplicate)


def _is_vehicle(drug: Exposure) -> bool:
    role = ingredient_roles().get(drug.ingredient)
    return NEVER_A_DUPLICATE in drug.terms or (role is not None and role.role in ("carrier", "vehicle"))
