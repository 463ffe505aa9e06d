"""Rules for a direction that names its product, or the product's strength."""

import re

from rxlucid.core.units import convert
from rxlucid.directions.dosage import Amount
from rxlucid.directions.grammar.amounts import Dose, dose_meaning
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, rule
from rxlucid.directions.grammar.shared import Note, amounts_in, every, wording
from rxlucid.directions.lexicon import Terms

define("CONCENTRATION", "NUMBER UNIT (slash|per) NUMBER? UNIT")


@rule("<MEASURED> (open <CONCENTRATION> close | of (the|a)? <CONCENTRATION> FORM?)", doses=True)
def _of_a_concentration(terms: Terms) -> Meaning:
    """4 mL (160 mg/5 mL)."""
    dose, *strength = amounts_in(terms)
    if (
        (dose.unit, every(terms, "UNIT")[-1].value) != ("mL", "mL")
        or convert(1, strength[0].unit, "mL") is not None
        or any(one.min != one.max or not one.max for one in strength)
    ):
        raise DoubtError("is no volume of a liquid with its strength")
    role, plain_dose = dose_meaning(terms[:2], dose)
    return role, plain_dose._replace(strength=wording(terms[2:]))


@rule("(NUMBER|a)? NUMBER RATE COUNT | NUMBER COUNT (open NUMBER RATE close | NUMBER RATE)", doses=True)
def _patch_of_a_rate(terms: Terms) -> Meaning:
    """One 25 mcg/hr patch."""
    *count, rate = every(terms, "NUMBER")
    form = every(terms, "COUNT")[0]
    is_one = form.text == "patch" and all(one.value.min == one.value.max == 1 for one in count)
    if not is_one or rate.value.min != rate.value.max or rate.value.style in ("mixed", "dashed"):
        raise DoubtError("is not one patch of one strength")
    strength = wording((rate, *every(terms, "RATE")))
    return Role.DOSE, Dose(Amount(1, 1, "patch"), strength=f"({strength})")


define("PRODUCT", "^ DRUG{1,2} <LOOKS> (open DRUG ADJ? close)?")
define("STRENGTH", "(NUMBER (hyphen NUMBER)?|SLASHED) UNIT ((slash|per) NUMBER? UNIT)?")
define(
    "THEN_TIMED",
    """(?= ROUTE (?!COUNT|FORM)|FREQUENCY|PERIODLY|qd|od|every|ONCE|NUMBER times|PRN
    |at|(in|with|REL) the? (DAYPART|MEAL|MEALS))""",
)


@rule("<PRODUCT> (<STRENGTH> <LOOKS> (COUNT|FORM) | (COUNT|FORM)?) (?=<MARK>|<VERB>)")
@rule("<PRODUCT> <STRENGTH> (<LOOKS> (COUNT|FORM))? (?= (comma|period|colon)? (<VERB> NUMBER|NUMBER COUNT))")
@rule("<PRODUCT> (COUNT|FORM)? (?= NUMBER UNIT COUNT? <THEN_TIMED>)")
def _product(terms: Terms) -> Meaning:
    """In "aspirin 75 mg, 2 tablets" the amount is a strength, and in "aspirin 75 mg daily" the dose."""
    return Role.NOTE, Note(re.sub(" (to|-) ", "-", wording(terms)), closed=True)  # "5-325 mg" is no range.


@rule("<PRODUCT> NUMBER COUNT (?= <THEN_TIMED>|in|each|SIDE|SIDED)", doses=True)
def _product_and_count(terms: Terms) -> list[Meaning]:
    """Senna 2 tablets, but not "Tylenol 3 tablets" or "Xanax 0.5 tablet"."""
    [dose] = amounts_in(terms[-2:])
    if not {dose.min, dose.max} <= {1, 2}:
        raise DoubtError("can be the dose, or a part of the product's name")
    return [_product(terms[:-2]), dose_meaning(terms[-2:], dose)]
