"""Rules for notes to the pharmacy: quantities, refills, packaging and billing."""

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, rule
from rxlucid.directions.grammar.shared import every, first, has, wording
from rxlucid.directions.lexicon import Terms


@rule("NUMBER (FORM|COUNT|DEVICE)? for NOUN (and|comma) NUMBER for NOUN", dosed=True)
def _where_to_keep(terms: Terms) -> Meaning:
    """1 for home and 1 for school."""
    if has(terms, "COUNT") and every(terms, "COUNT")[0].value not in ("pen", "bottle", "tube"):
        raise DoubtError("can be a dose, or a quantity to supply")
    return Role.SUPPLY, wording(terms)


@rule("(?<=<MARK>) NUMBER COUNT (SUPPLY|equals) <SPAN>", dosed=True)
def _to_last(terms: Terms) -> Meaning:
    if not terms[2].text.endswith(("last", "=")):
        raise DoubtError("can be a dose, or a quantity to supply")
    return Role.SUPPLY, wording(terms)


@rule("(?<=<MARK>) (SUPPLY|QUANTITY) WEEKDAY s? (and WEEKDAY s?)? dose on WEEKDAY <END>")
@rule("(?<=<MARK>) SUPPLY (on|for)? <DAYS> (for <DAYS>)? <END>")
def _collected_early(terms: Terms) -> Meaning:
    """Collect Sunday's dose on Saturday."""
    return Role.SUPPLY, wording(terms)


@rule("(?<=FREQUENCY|od|PERIODLY) SUPPLY on? <DAYS> <END>")
def _collected_on(terms: Terms) -> Meaning:
    if terms[0].value != "collects":
        raise DoubtError("can be when it is taken, or when it is supplied")
    return Role.SUPPLY, wording(terms)


@rule("(?<=<MARK>) SUPPLY for <OTHER_STRENGTH> (PERIODLY|FREQUENCY|qd)? <END>")
def _cancelled(terms: Terms) -> Meaning:
    """Cancel previous prescription for 20 mg daily."""
    if terms[0].value != "cancels":
        raise DoubtError("is a second amount", Cause.UNPLACED_WORDS)
    return Role.SUPPLY, wording(terms)


@rule("open NUMBER UNIT (slash|per) WEIGHT ((slash|per) (dose|PERIOD))? close (?= $|period)", dosed=True)
def _worked_out_from(terms: Terms) -> Meaning:
    """5 mL twice a day (90 mg/kg/day)."""
    return Role.SUPPLY, wording(terms)


@rule(
    """((?<=DATE)|(?<=DATE at (NUMBER|CLOCK))|(?<=DATE comma for NUMBER (PERIOD|dose)))
    comma (ADJ|NOUN) (?=$)"""
)
def _how_it_is_sent(terms: Terms) -> Meaning:
    """A record system can end an order with its dates and its class: "Starting 5/28/2024, Normal"."""
    if terms[1].text not in ("normal", "print"):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return Role.COURTESY, None


define("PACKS", "(NUMBER|a) x? (NUMBER x?)? (PERIOD|<ANY_UNIT>|SUPPLY|NOUN|FORM|each <END>)?")
define(
    "TO_PHARMACY",
    """(<JOIN>{0,4} (SUPPLY|<THING>|<ADVICE>|CODE|<DATE>|(?<=SUPPLY) (SLASHED|UK_SPAN) <END>
    |only <END>|(?<=on) WEEKDAY|(?<=SUPPLY) (for|atleast)? <SPAN>|QUANTITY (?!NUMBER)|DEVICE|COUNT
    |(?<=SUPPLY) (a? (extra|ORDINAL) COUNT (?=for)|hash? NUMBER of NUMBER <END>)
        |PERIODLY (?=SUPPLY|QUANTITY <END>|<END>))){0,20}""",
)


@rule(
    """(please? QUANTITY|hash) (colon|hash|of|x|equals){0,2} <PACKS>
    (SUPPLY (atleast? <SPAN>)?|(?<=SUPPLY|NOUN) for <SPAN>
    |(?<=period hash NUMBER) for <SPAN>|QUANTITY (?!NUMBER)|only|STANDING)?"""
)
@rule(
    """NUMBER? REFILL (colon|x|hash|equals)? NUMBER | NUMBER REFILL
    | for? (NUMBER|a) PERIOD s? (QUANTITY (?! NUMBER)|SUPPLY)"""
)
@rule(
    """please? QUANTITY (PERIODLY|<EVERY> PERIOD)? <TO_PHARMACY>
    | <AFTER_TIMING> PERIODLY (QUANTITY (?! NUMBER)|SUPPLY) <TO_PHARMACY>"""
)
@rule(
    """(x? NUMBER x? (?=SUPPLY (<END>|<SPAN>|DIRECTED)))? SUPPLY <TO_PHARMACY>
    | (in|for|via|no|not|if|as|to|on) (a|the|no|is)? PERIODLY? SUPPLY <TO_PHARMACY>"""
)
@rule(
    """please? (NOUN|ADJ|WORD|<ADVICE>|is|to|if|no|may|the){1,6} (SUPPLY|QUANTITY (?! NUMBER))
    <TO_PHARMACY> | SUPPLY colon (CODE|<TOPIC>){1,3} | (?<=CONDITION|period|open|comma|dash) CODE
    | (?<=PRN|FREQUENCY|PERIODLY|DAYPART|DIRECTED|PERIOD|MEALS|MEAL|GLUCOSE|HOW) CODE (?=$|period|SUPPLY)"""
)
def _supply(terms: Terms) -> Meaning:
    if has(terms, "CODE") and not all(
        term.text[0].isalpha() or len(term.text) > 5 or "/" in term.text for term in every(terms, "CODE")
    ):
        raise DoubtError("is a number with no clear meaning", Cause.UNPLACED_WORDS)
    if terms[0].kind == "CODE" and len(terms[0].text) == 3:  # It is a code only in its brackets.
        return Role.SUPPLY, f"({terms[0].text})"
    if len(terms) == 1 and terms[0].kind == "QUANTITY":
        raise DoubtError("does not say what to supply", Cause.UNPLACED_WORDS)
    refill = first(terms, "REFILL")
    if refill and terms[0].kind == terms[-1].kind == "NUMBER":
        return Role.SUPPLY, f"dispense {terms[0].text}; refills {terms[-1].text}"
    if terms[0].kind == "hash":
        return Role.SUPPLY, f"dispense {wording(terms[1:])}"
    return Role.SUPPLY, wording(term for term in terms if term.kind not in ("colon", "hash")).replace(
        "times ", "x "
    )
