"""Rules for the bands of a sliding scale."""

from rxlucid.directions.dosage import Cause, ScaleRow
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, rule
from rxlucid.directions.grammar.shared import amount_of, every, first, has, wording
from rxlucid.directions.lexicon import Terms

LOWEST_READING = 4  # Blood sugar in mmol/L starts here; smaller numbers are doses.

define("SUBJECT", "(if|for)? the? (GLUCOSE|reading)? is? (colon|of|equals)?")
define(
    "BAND",
    """(COMPARE NUMBER | NUMBER plus | NUMBER (or|and) (COMPARE|more) (?!NUMBER) | REL NUMBER and NUMBER
    | NUMBER) MEASURE?""",
)
define("GIVES", "(comma|colon|equals|dash|hyphen|then)? (<VERB>|plus)?")
define("ACTION", "ADVICE ((the|a|to|for)? (NOUN|<ADVICE>|now)){0,4}")


def _band(terms: Terms) -> tuple[str, float | None, float | None]:
    numbers = [term.value for term in every(terms, "NUMBER")]
    low, high = numbers[0].min, numbers[-1].max
    if high < LOWEST_READING:
        raise DoubtError("can be a reading, or a dose")
    text = " to ".join(term.text for term in every(terms, "NUMBER"))
    comparison = first(terms, "COMPARE", "plus", "more")
    if comparison is None:
        if low >= high:
            raise DoubtError("is one reading, and no band of them", Cause.UNPLACED_WORDS)
        return text, low, high
    if low != high:
        raise DoubtError("compares with a range")
    side = comparison.value or "above"
    if side in ("from", "until") or terms.index(comparison) > terms.index(every(terms, "NUMBER")[0]):
        return (
            (f"{text} or above", low, None) if side in ("above", "from") else (f"{text} or below", None, high)
        )
    return (f"above {text}", low, None) if side == "above" else (f"below {text}", None, high)


def _scale_row(terms: Terms, band: Terms, dose: Terms, action: Terms) -> Meaning:
    amount = amount_of(dose[0], dose[1]) if dose else None
    if amount and amount.unit != "unit":
        raise DoubtError("are two amounts, or a band of a scale")
    verb = first(terms, "VERB", "take", "apply", "plus")
    added = bool(verb and verb not in band and (verb.kind == "plus" or verb.value == "add"))
    row = ScaleRow(*_band(band), amount, wording(action) or None)
    return Role.SCALE, (row, has(terms, "GLUCOSE"), added)


def _before(terms: Terms, *kinds: str) -> int:
    return next((place for place, term in enumerate(terms) if term.kind in kinds), len(terms))


@rule(
    """<SUBJECT> <BAND> <GIVES> NUMBER UNIT (?= <MARK>|$|NUMBER|COMPARE|if|for|GLUCOSE|and|<ADVICE>|max
    |mdd) (comma? and? <ACTION>)?"""
)
def _band_then_dose(terms: Terms) -> Meaning:
    unit = _before(terms, "UNIT")
    band = terms[: unit - 1]
    if band[-1].kind == "plus" and band[-2].value != every(band, "NUMBER")[-1].value:
        band = band[:-1]
    return _scale_row(terms, band, terms[unit - 1 : unit + 1], terms[_before(terms, "ADVICE") :])


@rule("(?<=UNIT) <MARK>? and? <SUBJECT> <BAND> <GIVES> <ACTION>")
def _band_then_action(terms: Terms) -> Meaning:
    split = _before(terms, "ADVICE")
    return _scale_row(terms, terms[:split], (), terms[split:])


@rule("NUMBER UNIT (if|for) the? (GLUCOSE|reading)? is? of? <BAND> (?= <MARK>? and? NUMBER UNIT (if|for))")
@rule(
    """(?<=NUMBER) <MARK>? and? NUMBER UNIT (if|for) the? (GLUCOSE|reading)? is? of? <BAND>
    (?! <ANY_UNIT>|<PERIOD>|times)"""
)
def _dose_then_band(terms: Terms) -> Meaning:
    unit = _before(terms, "UNIT")
    return _scale_row(terms, terms[unit + 1 :], terms[unit - 1 : unit + 1], ())
