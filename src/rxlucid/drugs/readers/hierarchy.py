"""Following a terminology's links from products down to their ingredients."""

from collections import defaultdict
from collections.abc import Iterable, Mapping


def ingredients_by_concept(
    ingredient_names: Mapping[str, str], links: Iterable[tuple[str, str]]
) -> dict[str, list[str]]:
    """The sorted ingredient names of each concept; a link runs from a concept to one that it is made of."""
    wholes = defaultdict(list)
    for whole, part in links:
        if whole not in ingredient_names:
            wholes[part].append(whole)
    found: dict[str, list[str]] = defaultdict(list)
    for ingredient, name in sorted(ingredient_names.items(), key=lambda item: item[1]):
        reached, waiting = {ingredient}, [ingredient]
        while waiting:
            concept = waiting.pop()
            found[concept].append(name)
            fresh = set(wholes.get(concept, ())) - reached
            reached |= fresh
            waiting += fresh
    return dict(found)
