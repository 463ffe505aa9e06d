"""Rules for reasons and conditions, which are carried over word for word.

No dose, count or period can hide in one: each pattern names the few places where a number may stand.
"""

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, plain, rule
from rxlucid.directions.grammar.shared import Note, counted, every, has, wording
from rxlucid.directions.lexicon import Terms


@rule("PRN")
def _as_needed(terms: Terms) -> Meaning | list[Meaning]:
    need = (Role.NEED, terms[0].value)
    return [need, (Role.ONLY, "as_needed")] if terms[0].value == "only" else need


def _reason_text(terms: Terms) -> str:
    return (
        wording(terms).replace("/", " or ")
        if not has(terms, "NUMBER", "SLASHED", "UK_SPAN")
        else wording(terms)
    )


@rule("for no <TOPIC> ((in|for|x) NUMBER PERIOD)?")
@rule("for (the|a)? (DAYPART (?=CONDITION))? <TOPIC> | (to|for) (PURPOSE|reduce|stop|CHANGE|keep) <TOPIC>?")
@rule(
    """to (PURPOSE|reduce|stop|keep) (to? (PURPOSE|reduce|stop)|is|with|REL)? <TOPIC>?
    | to (CONDITION|<ADVICE>|not) <TOPIC>"""
)
def _reason(terms: Terms) -> Meaning:
    if terms[-1].kind in ("reduce", "stop", "CHANGE", "is", "with", "REL"):
        raise DoubtError("can be about the dose, or about what it is for")
    if terms[-1].kind == "ADJ" and not has(terms, "CONDITION", "NOUN", "BODY", "PURPOSE", "WORD"):
        raise DoubtError("does not say what it is for", Cause.UNPLACED_WORDS)
    return Role.REASON, _reason_text(terms)


@rule("(?= (SIDE|ADJ){0,3} (to ADJ)? <PART>{0,2} (CONDITION|GLUCOSE) | SCALE NUMBER CONDITION) <TOPIC>")
def _bare_reason(terms: Terms) -> Meaning:
    return Role.REASON, f"for {_reason_text(terms)}"


@rule("for? (ADJ{1,3} CONDITION|CONDITION ADJ) NUMBER <END>")
def _reason_with_score(terms: Terms) -> Meaning:
    """For moderate pain 4-6."""
    score = terms[-1].value
    if (
        not 1 <= score.min < score.max <= 10
        or score.max < 3
        or not any(term.text == "pain" for term in terms)
    ):
        raise DoubtError("ends in a number that can be a dose or a quantity")
    return (
        Role.REASON,
        f"for {wording(terms[1:-1] if terms[0].kind == 'for' else terms[:-1])} ({terms[-1].text})",
    )


@rule("(?<=<MARK>) PURPOSE (to? (PURPOSE|reduce|stop))? <TOPIC>")
def _purpose_or_order(terms: Terms) -> Meaning:
    """After a mark, "treat the family" can be an order, so no "to" is added."""
    return Role.NOTE, Note(wording(terms), closed=True)


@rule("(PURPOSE|reduce) (to? (PURPOSE|reduce|stop))? <TOPIC>")
def _purpose(terms: Terms) -> Meaning:
    verb = terms[0].text
    if verb.endswith(("s", "ing")):
        return Role.NOTE, Note(wording(terms), closed=True)
    return Role.REASON, f"to {_reason_text(terms)}"


FIRST_YEAR = 2000

define(
    "SOURCE",
    """(the|a|all)? ((ADJ|DRUG|CONDITION|ORDINAL|next|<PART>|CHANGE (?=NOUN)){0,3}
    (NOUN|SUPPLY|GLUCOSE|SCALE|sliding|CONDITION|FORM|<ADVICE> (?<=NOUN <ADVICE>)|weight|reading
    |amount|DEVICE)){1,4}""",
)
define("SOURCES", "<SOURCE> ((and|or|slash|of|in|on|from|by|at) <SOURCE>){0,3}")


@rule("(DIRECTED|ud (?<!NUMBER ud)) ((by|on|in|per|from|at|according|with) <SOURCES>){0,2}")
@rule(
    """(according|per|as in|as on|plus (?=sliding)|with (?=sliding)|via (?=sliding)|on (?=a? sliding))
    <SOURCES> | sliding"""
)
def _as_directed(terms: Terms) -> Meaning:
    text = wording(terms)
    if (
        terms[0].kind in ("per", "via", "on", "sliding") and terms[-1].kind != "CONDITION"
    ):  # Not "per attack".
        text = "according to " + wording(terms if len(terms) == 1 else terms[1:])
    return Role.CONDITION, text


@rule(
    """(by|from) (a|the)? (ADJ|NOUN){0,2} NOUN ((and|or|at|in) <SOURCE>)?
    | in (the|a|all)? (CONDITION|ADJ|NOUN){0,3} (NOUN|CONDITION)"""
)
@rule("plus NUMBER UNIT for <EVERY> NUMBER MEASURE? COMPARE NUMBER MEASURE?", dosed=True)
@rule("for (NOUN|ADJ){1,2} VERB <END>")  # "for office use"
@rule("for atleast NUMBER PERIOD")
@rule("STANDING | per COUNT | no later is (NUMBER|CLOCK) AMPM")
def _standing(terms: Terms) -> Meaning:
    return Role.CONDITION, wording(terms)


# What a remark or condition can hold: prose, and the words of dosing that carry no amount.
define(
    "JOIN",
    """a|the|and|or|to|of|in|on|onto|at|for|by|from|with|via|through|REL|within|is|all|slash|as|s|other
    |next|extra (?=<THING>|REFILL|SUPPLY|DRINK)|more|no|only|also|but|SIDE|NEAR|if|until|each|every
    |per|according|atleast|about|may|except|off|COMPARE|ORDINAL|please|out|starting""",
)
define("SPAN", "(NUMBER|a) PERIOD")
define(
    "SUBSTANCE",
    """<READING>|<THING>|<ADVICE>|<VERB> (?! NUMBER (?!PERIOD|VESSEL|COUNT of))|FOOD|MEAL|MEALS|DRINK
    |VESSEL|DEVICE|HOW|ROUTE|COUNT|dose|course|tea|now|today
    |DIRECTED|STANDING|(?<=and|to) REMARK|((?<=MONTH)|(?<=on PERIOD)) NUMBER <END>
    |(?<=PERIOD) REL <END>|SOME|MOMENT|SAME|(?<=at|REL|by|until)
    (NUMBER|CLOCK) AMPM |(?<=<EVERY>) times
    |<SPAN> QUANTITY?|PERIOD|PERIODLY|DAYPART|WEEKDAY|MONTH|DATE|later|intervals|off|stop
    |start|continue |(?<=not) repeat|(?<=or|not) divided|keep|leave|route|SUPPLY|REFILL
    (?! colon? NUMBER)|(?<=next|extra) QUANTITY|ORDINAL (?= <END>|WORD|<ADVICE>|REL)|reduce
    (?=<THING>|the <THING>)|NUMBER COUNT (?=of DRINK)|NUMBER VESSEL
    |(?<=ADVICE|for) NUMBER PERIODLY (?=NOUN|SCALE)""",
)
define(
    "PROSE",
    """((?! NUMBER PERIOD CHANGE) <JOIN>{0,5} (comma (?=<JOIN>{0,2} (<THING>|DRINK|FOOD|<ADVICE>))
    <JOIN>{0,2})? <SUBSTANCE>){0,30}""",
)
define(
    "DATE",
    """DATE | (MONTH|may (?=NUMBER comma? NUMBER|ORDINAL)) (NUMBER|ORDINAL)
    (comma? NUMBER (?=<END>|until|for|starting))? | (NUMBER|ORDINAL) of? MONTH (NUMBER (?=<END>))?""",
)
define(
    "CLAUSE",
    """(<JOIN>{0,4} (<READING>|<THING>|(MOMENT|DAYPART) (?=<THING>)
    |SIDE (?=not|<ADVICE>|comma)|(?<=REL) <ADVICE>
    |start|stop|course|weight|reading|COUNT|<SPAN>|DRINK|FOOD|MEALS|(?<=REL|until|if|the) SUPPLY|out
    |off|<ADVICE> (?<=is <ADVICE>)|(?<=PERIOD) REL <END>
    |<ADVICE> (?<=no <ADVICE>)|<VERB> (?<=no <VERB>)|(?<=is) <VERB> (?=the? DRUG))){1,12}""",
)


@rule(
    """and (continue for?|for) <SPAN> REL (<TOPIC>|<ADVICE> <END>)?
    | ONCE (the? (CONDITION|NOUN) is?)? (WORD|ADJ) (?=<MARK>|$|then)"""
)
@rule(
    """(if|until) <CLAUSE> | (until|through) the? (ORDINAL PERIOD|PERIOD NUMBER|<SPAN>) of <CLAUSE>
    | atleast NUMBER MEASURE | until <CLAUSE> <ADVICE> <END>
    | to ADVICE (a|the)? NUMBER PERIOD course | through (<DATE>|WEEKDAY <END>)
    | until (WEEKDAY? <DATE>|WEEKDAY|MONTH|today|the? next dose)"""
)
def _condition(terms: Terms) -> Meaning:
    return Role.SOME_DAYS if terms[0].value == "days" else Role.CONDITION, wording(terms)


@rule("(?<=<MARK>) ADVICE (REL|until|on)? MONTH NUMBER comma NUMBER <END>")
def _dated_advice(terms: Terms) -> Meaning:
    """In "Do not start before June 4, 2024", the year is no dose."""
    if counted(terms[-1]).min < FIRST_YEAR:
        raise DoubtError("can be a date and a dose")
    return Role.NOTE, Note(wording(terms), closed=True)


@rule(
    "(?<=WORD|ADJ) comma? (then|and|plus) continue? for? (a? extra NUMBER|NUMBER (more|extra)) PERIOD <END>"
)
def _a_while_longer(terms: Terms) -> Meaning:
    """Until clear, then 1 more week."""
    return Role.CONDITION, f"and for {wording(every(terms, 'NUMBER', 'more', 'extra', 'PERIOD'))}"


@rule("except (on|for|if|REL)? (the? PERIOD (of|is)?)? <CLAUSE> PERIOD? | on (the|no)? <TOPIC> PERIOD")
@rule("on the? PERIOD (of|is|with|REL|(?=WORD)) <CLAUSE>")
@rule("apart_from_day the? DRUG | (except? on the? PERIOD) is <VERB> the? DRUG")
def _on_some_days(terms: Terms) -> Meaning:
    if terms[-1].kind in ("BODY", "EYE", "MOUTH") and not has(terms, "PERIOD", "if", "REL"):
        return Role.CONDITION, wording(terms)  # "except on the face"
    return Role.SOME_DAYS, wording(terms)


define(
    "START",
    """(on colon?|from|at|in|with)? the? (WEEKDAY? <DATE>|next? WEEKDAY|today|now|next PERIOD|<SPAN>
    |(ORDINAL PERIOD|PERIOD NUMBER) (of (the|<EVERY>)? (<THING>|window){1,2})?)""",
)


@rule(
    """(starting|start|and start) (<START>|the? (<SPAN>|PERIOD|DAYPART)? (REL|of|if|on|at)
    (<TOPIC>|window)) ((REL|of) the? <TOPIC>)? (comma? REL (<TOPIC>|<ADVICE> (?=comma|and)))?"""
)
@rule("(from|on) (<DATE>|today)")
@rule("from (<SPAN> (REL <TOPIC>|(?=until))|the? ORDINAL PERIOD of (<TOPIC>|the? window))")
def _starting(terms: Terms) -> Meaning:
    if terms[0].kind == "on" or (terms[0].kind == "from" and has(terms, "PERIOD")):
        return Role.CONDITION, wording(terms)
    return Role.CONDITION, "starting " + wording(
        term for term in terms[1:] if term.kind not in ("start", "colon")
    )


@rule("(until|through|starting on?) SLASHED (?= $|period|comma? then)", dosed=True, locale="us")
def _month_and_day(terms: Terms) -> Meaning:
    """Through 1/15."""
    month, day = terms[-1].value.min, terms[-1].value.max
    if not (1 <= month <= 12 and 1 <= day <= 31):
        raise DoubtError("is no date", Cause.UNPLACED_WORDS)
    return Role.CONDITION, wording(terms)


@rule("from? MONTH (to|hyphen|dash|through|until) MONTH (?!NUMBER|ORDINAL)")
def _season(terms: Terms) -> Meaning:
    return Role.CONDITION, f"from {' to '.join(term.text for term in every(terms, 'MONTH'))}"


plain(
    "(start at?|starting at) (?=NUMBER (?!AMPM|PERIOD)) | starting (?= comma? (then|and NUMBER))",
    Role.CONDITION,
    "at first",
)
plain("and", Role.AND)
plain("plus", Role.ALSO)
plain("also", Role.ALSO)
plain("or", Role.OR)
plain("may", Role.MAY)
plain("only", Role.ONLY)
plain("comma | dash | hyphen | colon | open | close", Role.COMMA)
plain("period", Role.FULL_STOP)


@rule("slash (?= DAYPART|MEAL|AMPM|PRN|at|DIRECTED|SUPPLY|for)")
def _slash(terms: Terms) -> Meaning:
    raise DoubtError('can mean "and", or "or"')
