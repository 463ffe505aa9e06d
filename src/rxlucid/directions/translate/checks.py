"""The two checks between a direction and its translation. Both are rules: no network has a say in them."""

from rxlucid.directions.compare import Difference, differences, same_act
from rxlucid.directions.dosage import Cause
from rxlucid.directions.engine import Result
from rxlucid.directions.grammar import Role, parse
from rxlucid.directions.lexicon import Number, Terms
from rxlucid.directions.render import render
from rxlucid.directions.translate.tokens import scanned

_UNIT_KINDS = frozenset({"COUNT", "UNIT", "SPOON", "dose", "cc"})


def numbers_in(text: str, locale: str = "us") -> set[object]:
    """Every number, however it is written: 2, two, ii, twice, bid."""
    found: set[object] = set()
    for term in scanned(text, locale)[0]:
        if isinstance(term.value, Number):
            found.update((round(term.value.min, 6), round(term.value.max, 6)))
        elif term.kind in ("FREQUENCY", "ONCE", "ORDINAL"):
            found.add(term.value)
        elif any(map(str.isdigit, term.text)):
            found.add(term.text)
    return found


def invented_numbers(source: Result, label: str, locale: str = "us") -> set[object]:
    """The paper's token check: the label's numbers that the source does not hold, wherever they stand.

    The source also holds those that follow from it, such as the 5 mL of a teaspoon and the 24 hours of a day.
    """
    invented = numbers_in(label, locale) - numbers_in(source.source, locale)
    if invented and source.steps:
        invented -= numbers_in(source.text or render(source.dosage), locale)
    if any(step.frequency and step.frequency.times is None for step in source.steps):
        invented.discard(1)  # "Daily" may become "once a day".
    return invented


def changed_components(source: Result, label: Result) -> list[str]:
    """The component check: the fields in which the grammar reads the two differently; empty if they agree.

    Nothing passes unless both were read whole. Read the label without the drug: a unit or route that it has
    lost would otherwise be filled in again from the drug's name.
    """
    if not (source.ok and label.ok):
        return ["unreadable"]
    changed = [difference.field for difference in differences(source.dosage, label.dosage)]
    return list(dict.fromkeys(changed + _beyond_the_dosage(source, label)))


def _beyond_the_dosage(source: Result, label: Result) -> list[str]:
    changed = []
    if not all(map(same_act, source.steps, label.steps)):
        changed.append("verb")
    # A label may leave out a note to the pharmacy.
    if label.supply and (not set(label.supply) <= set(source.supply) or _has_unclear_refills(label.source)):
        changed.append("supply")
    if all(step.dose.unit for step in source.steps if step.dose) and _has_unclear_dose(label.source):
        changed.append("unit")
    return changed


def _has_unclear_refills(label: str) -> bool:
    """The grammar knows "20 refills 0" for a quantity and no refills; a person may see 20 refills."""
    kinds = [term.kind for term in scanned(label, "us")[0]]
    return ("NUMBER", "REFILL", "NUMBER") in zip(kinds, kinds[1:], kinds[2:], strict=False)


def _has_unclear_dose(label: str) -> bool:
    phrases = parse(*scanned(label, "us"), "us")  # These faults are the same in every locale.
    return any(_is_unclear(phrase.terms) for phrase in phrases if phrase.role is Role.DOSE)


def _is_unclear(dose: Terms) -> bool:
    """The grammar lends a bare "12.5" its neighbour's unit and reads "a puffs" as 1; a patient may not."""
    kinds = {term.kind for term in dose}
    if "NUMBER" in kinds:
        return _UNIT_KINDS.isdisjoint(kinds)
    return "a" in kinds and any(term.kind == "COUNT" and term.text != term.value for term in dose)


def only_unknown_words(result: Result) -> bool:
    return all(problem.cause is Cause.UNKNOWN_WORDS for problem in result.problems)


def _only_adds(difference: Difference) -> bool:
    gains_a_unit = difference.field == "dose" and (difference.typed or "").startswith(f"{difference.source} ")
    return difference.source is None or gains_a_unit


def keeps_what_was_understood(source: Result, label: Result, mended_words: int) -> bool:
    """The component check for a suggestion: it changes nothing, and fills at most one gap a mended word."""
    if not only_unknown_words(label) or _beyond_the_dosage(source, label):
        return False
    found = differences(source.dosage, label.dosage)
    return all(map(_only_adds, found)) and len({one.field for one in found}) <= mended_words
