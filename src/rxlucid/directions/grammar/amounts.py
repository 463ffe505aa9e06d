"""Rules for the verb and the dose."""

from typing import NamedTuple

from rxlucid.core.units import convert, unit_table
from rxlucid.directions.dosage import Amount, Cause, Equivalent
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, plain, rule
from rxlucid.directions.grammar.shared import Note, amount_of, amounts_in, every, first, has, wording
from rxlucid.directions.lexicon import Number, Terms, count_table, verb_table

SMALLEST_QUANTITY = 14


class Dose(NamedTuple):
    amount: Amount
    equivalent: Equivalent | None = None
    looks: str | None = None
    either: bool = False
    slashed: bool = False  # Written 1/2, which in the UK can also be "1 or 2".
    strength: str | None = None  # The product's, in words: "(160 mg/5 mL)".


class Total(NamedTuple):
    amount: Amount
    scope: str | None  # "total", "day", "week", "side", or None for a bare amount in brackets.


def _kind(amount: Amount) -> str:
    return unit_table()[amount.unit].kind if amount.unit else "count"


def equivalent_of(dose: Amount, other: Amount, basis: str | None) -> Equivalent | None:
    """The second amount as a restatement of the dose; None where it is the same amount again."""
    if (same := convert(other.max, other.unit, dose.unit)) is not None:
        if (convert(other.min, other.unit, dose.unit), same) != (dose.min, dose.max):
            raise DoubtError("the two amounts differ", Cause.CONFLICT)
        return None
    kinds = {_kind(dose), _kind(other)}
    swallowed = [count_table()[one.unit].verb == "take" for one in (dose, other) if one.unit in count_table()]
    if kinds == {"count"} or (kinds == {"count", "volume"} and any(swallowed)):
        raise DoubtError("are two doses where one is expected", Cause.CONFLICT)
    if (dose.min == dose.max) != (other.min == other.max):
        if other.min != other.max or basis == "total" or _kind(dose) != "count":
            raise DoubtError("one amount is a range and the other is not", Cause.CONFLICT)
    elif abs(dose.min * other.max - dose.max * other.min) > 0.02 * dose.max * other.min:
        raise DoubtError("the two ranges are out of proportion", Cause.CONFLICT)
    return Equivalent(other, basis)


def dose_meaning(terms: Terms, amount: Amount, equivalent: Equivalent | None = None) -> Meaning:
    number = first(terms, "NUMBER")
    value: Number = number.value if number else Number(1, 1)
    if amount.max == 0:
        raise DoubtError("is a dose of nothing", Cause.IMPLAUSIBLE)
    if has(terms, "upto"):
        if amount.min != amount.max:
            raise DoubtError('"up to" comes before a range')
        amount = Amount(0, amount.max, amount.unit)
    looks = wording(every(terms, "ADJ", "DRUG", "HOW", "SCALE")) or None
    if has(terms, "HOW") and looks != "whole":
        raise DoubtError("is no description of a dose", Cause.UNPLACED_WORDS)
    if looks and has(terms, "SPOON"):
        raise DoubtError("is no measure in mL", Cause.UNPLACED_WORDS)
    slashed = value.over == (1, 2) and not (amount.unit and terms[-1].text == amount.unit)
    return Role.DOSE, Dose(amount, equivalent, looks, value.style == "either", slashed)


define("LOOKS", "(ADJ|DRUG|HOW|SCALE (?=COUNT|SPOON)){0,3}")
define("MEASURED", "NUMBER (UNIT|cc)")
define("UNIT_S", "(UNIT|COUNT|dose|SPOON|cc) (s (?!FOOD|MEAL|MEALS))?")
define("AMOUNT", "NUMBER (x (?=COUNT))? (of? a)? <LOOKS> <UNIT_S>")


@rule("NUMBER UNIT equals NUMBER <ANY_UNIT> (<END>|(?=SUPPLY|QUANTITY|not|<ADVICE>|REMARK))", dosed=True)
def _concentration(terms: Terms) -> Meaning:
    if terms[1].value == terms[-1].value:
        raise DoubtError("the two amounts differ", Cause.CONFLICT)
    return Role.NOTE, Note(wording(terms), closed=True)


@rule(
    """((?<=comma|period) NUMBER COUNT ((per|a|slash) NUMBER? PERIOD)?
    | ((?<=FREQUENCY|od|PERIODLY)|(?<=(ONCE|times) a PERIOD)) NUMBER COUNT)
    (?= $|period|comma? NUMBER? REFILL)""",
    dosed=True,
)
def _quantity_at_the_end(terms: Terms) -> Meaning:
    """ "..., 60 tablets" and "... 8 tablets per month" are too many, or too far apart, to be another dose."""
    period = first(terms, "PERIOD")
    if period and (period.value == "month" or (period.value == "day" and terms[-2].text in ("28", "30"))):
        return Role.NOTE, Note(wording(terms), closed=True, forbids_days=True)
    if period or terms[0].value.min < SMALLEST_QUANTITY or terms[1].value not in ("tablet", "capsule"):
        raise DoubtError("can be another dose, or the quantity to supply")
    return Role.SUPPLY, f"dispense {wording(terms)}"


@rule("open NUMBER (COUNT|UNIT)? (to|in|on|onto)? (each|per) (<PART>|NOUN) close", dosed=True)
@rule("(?<=COUNT) comma NUMBER COUNT? (to|in|on|onto) each <PART> (?=comma)", dosed=True)
def _on_each_side(terms: Terms) -> Meaning:
    """2 pumps (1 pump each side)."""
    return Role.TOTAL, Total(amounts_in(terms)[0], "side")


@rule("NUMBER cc", locale="uk")
def _cc(terms: Terms) -> Meaning:
    raise DoubtError("can mean mL, or with food")


@rule("(?! upto NUMBER dose) upto? (<AMOUNT> | a <LOOKS> (COUNT|SPOON))", doses=True)
@rule("upto NUMBER dose", dosed=False, doses=True)
@rule(
    """upto? NUMBER (?! <PERIOD>|MEASURE|WEIGHT) (x (?= FREQUENCY|od|at|every|in)
    | each (?= comma|no_route|ROUTE|DIRECTED|PERIODLY|FREQUENCY|PRN|ONCE|every))?""",
    doses=True,
)
def _simple(terms: Terms) -> Meaning:
    number = first(terms, "NUMBER") or terms[0]
    return dose_meaning(terms, amount_of(number, first(terms, "UNIT", "COUNT", "dose", "SPOON", "cc")))


@rule(
    "with? ((a? extra NUMBER | NUMBER (extra|more)) <UNIT_S>? (?! <PERIOD>|times) | a? extra COUNT)",
    doses=True,
)
def _extra(terms: Terms) -> list[Meaning]:
    return [(Role.ALSO, None), _simple(terms)]


@rule("^ COUNT ONCE (?= (in|onto) (each|SIDE) NOSE|ROUTE)", doses=True)
def _sprayed_twice(terms: Terms) -> Meaning:
    if terms[0].value != "spray":
        raise DoubtError("can be the dose, or how often to take it")
    return Role.DOSE, Dose(Amount(terms[1].value, terms[1].value, "spray"))


@rule("(?<=take) all NUMBER COUNT", doses=True)
def _all_of_them(terms: Terms) -> Meaning:
    return _simple(terms)


@rule("NUMBER may (?= ROUTE|FREQUENCY|PERIODLY|ONCE|NUMBER times|every|at|with)", dosed=False, doses=True)
def _can(terms: Terms) -> Meaning:
    if terms[1].text != "can":
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return Role.DOSE, Dose(Amount(terms[0].value.min, terms[0].value.max, "can"))


@rule("NUMBER INITIAL (?= FREQUENCY|od|PERIODLY|PRN|at|every|ONCE|NUMBER times)", locale="uk", doses=True)
def _initial(terms: Terms) -> Meaning:
    """1T od. In the US, a T can be a tablespoon."""
    return dose_meaning(terms[:1], amount_of(terms[0], terms[1]))


@rule("NUMBER ROUTE COUNT", dosed=False, doses=True)
def _count_with_route(terms: Terms) -> list[Meaning]:
    """1 vaginal tablet."""
    return [dose_meaning(terms, amount_of(terms[0], terms[2])), (Role.ROUTE, terms[1].value)]


@rule("(^|(?<=take)) INITIAL (?= FREQUENCY|od|PERIODLY|PRN|at|in|every)", locale="uk", doses=True)
def _tally(terms: Terms) -> Meaning:
    """T od: a T is a tally of one."""
    if terms[0].value != "tablet":
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return Role.DOSE, Dose(Amount(1, 1, None))


@rule("NUMBER COUNT (and|plus) NUMBER (?! <ANY_UNIT>) (?= PERIODLY|FREQUENCY|ROUTE|ONCE)", doses=True)
def _and_a_half(terms: Terms) -> Meaning:
    whole, part = terms[0].value, terms[3].value
    if part.max != 0.5 or whole.min != whole.max:
        raise DoubtError("are two doses where one is expected", Cause.CONFLICT)
    return Role.DOSE, Dose(Amount(whole.max + 0.5, whole.max + 0.5, terms[1].value))


@rule("NUMBER <ANY_UNIT> (to|hyphen|dash|or) NUMBER <ANY_UNIT>", doses=True)
def _range_with_two_units(terms: Terms) -> Meaning:
    low, high = amounts_in(terms)
    bottom = convert(low.max, low.unit, high.unit)
    if bottom is None and terms[2].kind in ("dash", "hyphen"):
        return dose_meaning(terms, low, equivalent_of(low, high, None))
    if bottom is None or low.min != low.max or high.min != high.max or bottom >= high.max:
        raise DoubtError("is no range of one unit from low to high")
    return Role.DOSE, Dose(Amount(bottom, high.max, high.unit), either=terms[2].kind == "or")


@rule("NUMBER (x|of? a)? <MEASURED> SPOON s?", doses=True)
@rule("NUMBER SPOON s? of <MEASURED>", doses=True)
@rule("a? <MEASURED> SPOON s?", doses=True)
def _spoons(terms: Terms) -> Meaning:
    *counts, size = amounts_in(tuple(term for term in terms if term.kind != "SPOON"))
    spoon = every(terms, "SPOON")[0]
    if size.unit != "mL" or size.min != size.max:
        raise DoubtError("can be a range of mL, or a number of spoons")
    if spoon.value not in (None, size.max):
        raise DoubtError("the spoon and its size differ", Cause.CONFLICT)
    if not counts:
        return dose_meaning(terms, size)
    if size.max not in (1.25, 2.5, 5, 10, 15):
        raise DoubtError("is not the size of a spoon", Cause.IMPLAUSIBLE)
    return dose_meaning(terms, Amount(counts[0].min, counts[0].max, "mL").scaled(size.max))


@rule("NUMBER x? <MEASURED> dose?", doses=True)
def _count_of_measures(terms: Terms) -> Meaning:
    """2 x 5 mL, two 5 mL."""
    count, size = amounts_in(terms)
    spelled = terms[0].value.style == "word" or has(terms, "x")
    if not spelled or size.min != size.max or (size.unit == "mL" and size.max not in (2.5, 5, 10)):
        raise DoubtError("are two numbers, or one that lost its point")
    if size.unit == "mL":
        return dose_meaning(terms, Amount(count.min, count.max, "mL").scaled(size.max))
    return dose_meaning(terms, count, Equivalent(size, "each"))


@rule("(NUMBER|a) (x|of (a|the)?)? open? <MEASURED> close? <LOOKS> COUNT s?", doses=True)
@rule("NUMBER <LOOKS> COUNT s? (of|x) <MEASURED> each?", doses=True)
def _count_of_strength(terms: Terms) -> Meaning:
    """Two 500 mg tablets."""
    count = amount_of(terms[0], first(terms, "COUNT"))
    strength = amount_of(every(terms, "NUMBER")[-1], first(terms, "UNIT", "cc"))
    if strength.min != strength.max:
        raise DoubtError("can be a range, or a count and a strength")
    return dose_meaning(terms, count, Equivalent(strength, None if count.min == count.max == 1 else "each"))


@rule("<MEASURED> <LOOKS> COUNT s?", doses=True)
def _strength_of_form(terms: Terms) -> Meaning:
    """A 10 mg tablet, with no count."""
    amount = amount_of(terms[0], terms[1])
    if amount.min != amount.max or every(terms, "COUNT")[0].text.endswith("s"):
        raise DoubtError("can be the dose, or the strength of each")
    looks = wording(every(terms, "ADJ", "DRUG", "HOW", "SCALE")) or None
    return Role.DOSE, Dose(Amount(1, 1, every(terms, "COUNT")[0].value), Equivalent(amount, None), looks)


define(
    "BASIS",
    """total dose? | dose (?=close)
    | each (?! <PERIOD>|DAYPART|MEAL|FOOD|EYE|EAR|NOSE|SIDE|BODY|WEEKDAY|AMPM|times)""",
)


@rule("upto? <AMOUNT> (equals? NUMBER <UNIT_S> <BASIS>? | total NUMBER <UNIT_S>)", doses=True)
@rule("upto? (<AMOUNT>|NUMBER) open (equals|total)? NUMBER <UNIT_S> <BASIS>? close", doses=True)
@rule("^ take? (<MEASURED> comma NUMBER COUNT | NUMBER COUNT comma <MEASURED>) (?= comma ROUTE)", doses=True)
def _restated(terms: Terms) -> Meaning:
    """1 tablet (10 mg total); 5 mL = 250 mg."""
    dose, other = amounts_in(terms)
    if has(terms, "upto"):
        raise DoubtError('"up to" comes before two amounts')
    whole = (
        has(terms, "total")
        or (has(terms[-2:], "dose") and other.unit != "dose")
        or (has(terms, "equals") and _kind(dose) == "count")
    )
    basis = "total" if whole else "each" if has(terms, "each") else None
    if dose.unit is None and _kind(other) == "count":
        dose = Amount(dose.min, dose.max, other.unit)
    return dose_meaning(terms, dose, equivalent_of(dose, other, basis))


@rule("<AMOUNT> open NUMBER close", doses=True)
def _echoed(terms: Terms) -> Meaning:
    """50 mL (fifty)."""
    dose, echo = amounts_in(terms)
    if (dose.min, dose.max) != (echo.min, echo.max):
        raise DoubtError("the two numbers differ", Cause.CONFLICT)
    return dose_meaning(terms, dose)


@rule("NUMBER open <MEASURED> total? close <LOOKS> COUNT", doses=True)
def _restated_before_unit(terms: Terms) -> Meaning:
    count, other = amount_of(terms[0], terms[-1]), amount_of(terms[2], terms[3])
    return dose_meaning(terms, count, equivalent_of(count, other, "total" if has(terms, "total") else None))


@rule("NUMBER <UNIT_S> open NUMBER x? <MEASURED> COUNT? close", doses=True)
def _made_up_of(terms: Terms) -> Meaning:
    """40 mg (2 x 20 mg tablets)."""
    dose, count, strength = amounts_in(terms)
    equivalent_of(dose, strength.scaled(count.max), "total")
    if convert(1, strength.unit, dose.unit) is None or count.min != count.max:
        raise DoubtError("are two doses where one is expected", Cause.CONFLICT)
    unit = first(terms[3:], "COUNT")
    return dose_meaning(
        terms, Amount(count.min, count.max, unit.value if unit else None), Equivalent(dose, "total")
    )


@rule("NUMBER COUNT open NUMBER DRUG COUNT? (plus|and|with) NUMBER DRUG COUNT? close", doses=True)
def _of_two_kinds(terms: Terms) -> list[Meaning]:
    """3 tablets (2 nirmatrelvir + 1 ritonavir)."""
    dose, one, other = amounts_in(terms)
    if not dose.min == dose.max == one.max + other.max:
        raise DoubtError("is not what the parts add up to", Cause.CONFLICT)
    return [(Role.DOSE, Dose(dose)), (Role.HOW, wording(terms[2:]))]


@rule("NUMBER UNIT (per|slash|for <EVERY>|per <EVERY>) NUMBER UNIT of? NOUN", dosed=False, doses=True)
def _by_carbohydrate(terms: Terms) -> Meaning:
    """1 unit per 10 g of carbs: the meal fixes the dose."""
    if not terms[-1].text.startswith("carb") or (terms[1].value, every(terms, "UNIT")[1].value) != (
        "unit",
        "g",
    ):
        raise DoubtError("are two doses where one is expected", Cause.CONFLICT)
    return Role.WHAT, wording(terms).replace("/", " per ")


@rule("NUMBER UNIT (slash|per) WEIGHT ((slash|per) dose)?", doses=True)
def _by_weight(terms: Terms) -> Meaning:
    amount = amount_of(terms[0], terms[1])
    return Role.DOSE, Dose(Amount(amount.min, amount.max, f"{amount.unit}/{terms[3].value}"))


@rule("open? weight (is|of|colon|equals)? NUMBER WEIGHT close? | open NUMBER WEIGHT close")
def _weight(terms: Terms) -> Meaning:
    weight = every(terms, "NUMBER")[0].value
    if weight.min != weight.max or every(terms, "WEIGHT")[0].value != "kg":
        raise DoubtError("is no single weight in kg", Cause.UNPLACED_WORDS)
    return Role.WEIGHT, weight.max


define("EACH_PERIOD", "(PERIODLY | (a|per|slash|<EVERY>) PERIOD)")


@rule("total PERIODLY? dose? (of|is|colon|equals)? NUMBER <UNIT_S> <EACH_PERIOD>? total?", dosed=True)
@rule("NUMBER <UNIT_S> (total PERIODLY? dose? <EACH_PERIOD>? | <EACH_PERIOD> total)", dosed=True)
@rule(
    "open equals? NUMBER (UNIT|cc|COUNT) <EACH_PERIOD>? close | equals <MEASURED> <EACH_PERIOD>?", dosed=True
)
@rule("(?<=PERIOD) open NUMBER dose total? close", dosed=True)
def _total(terms: Terms) -> Meaning:
    period = first(terms, "PERIODLY", "PERIOD")
    if period and period.value not in ("day", "week"):
        raise DoubtError("is a total for an unusual period", Cause.UNPLACED_WORDS)
    scope = period.value if period else "total" if has(terms, "total", "equals") else None
    return Role.TOTAL, Total(amounts_in(terms)[0], scope)


@rule("(in (NUMBER|x NUMBER)? divided | divided (in|onto|COMPARE)? NUMBER | in NUMBER (?=dose)) dose?")
@rule("divided dose?")
def _divided(terms: Terms) -> Meaning:
    number = first(terms, "NUMBER")
    return Role.DIVIDED, number.value if number else None


@rule("<VERB> | for VERB (?= with|in|on|via|DIRECTED|PRN|REL|if|by|at)")
def _verb(terms: Terms) -> Meaning:
    return Role.VERB, terms[-1].value


@rule("^ ADVICE (?= NUMBER COUNT and <VERB>)")
def _preparing_verb(terms: Terms) -> Meaning:
    """Crush 1 tablet and give it in food."""
    if terms[0].value not in verb_table():
        raise DoubtError("can belong to a remark, or to the dose")
    return _verb(terms)


@rule(
    """(?! ^ DRUG{1,2} COUNT (NUMBER UNIT|period)) (the|a (?=FORM))? <LOOKS> (COUNT|FORM) s? | the dose
    | of (the|a)? (NUMBER UNIT)? <LOOKS> (FORM|COUNT)"""
)
@rule("SOME (of the? <LOOKS> FORM)? | of the? DRUG{1,2} FORM? | contents (?=NUMBER|a)")
def _object(terms: Terms) -> Meaning:
    if has(terms, "NUMBER") and every(terms, "UNIT")[0].value != "%":
        raise DoubtError("is a second amount", Cause.UNPLACED_WORDS)
    if len(terms) == 1 and terms[0].kind == "COUNT":
        return Role.UNIT, terms[0]
    if terms[0].kind == "contents":
        return Role.WHAT, terms[0].text
    text = wording(terms)
    return Role.WHAT, text if terms[0].kind in ("the", "a", "of", "SOME") else f"the {text}"


@rule("<VERB> period NUMBER")
def _stray_point(terms: Terms) -> Meaning:
    raise DoubtError("can be a full stop, or a decimal point")


@rule("as a? COUNT")
def _as_form(terms: Terms) -> Meaning:
    return Role.UNIT, terms[-1]


plain("please | no_route | ^ equals (?=NUMBER COUNT)", Role.COURTESY)
plain("^ NUMBER (period|close) (?=<VERB>)", Role.COURTESY)  # The number of an item in a list.
