"""Rules for reasons, conditions and remarks, which are carried over word for word.

No dose, count or period can hide in one: each pattern names the few places where a number may stand.
"""

from itertools import pairwise
from typing import NamedTuple

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, plain, rule
from rxlucid.directions.grammar.shared import Note, every, first, has, wording
from rxlucid.directions.lexicon import Terms


@rule("PRN")
def _as_needed(terms: Terms) -> Meaning | list[Meaning]:
    return [(Role.NEED, None), (Role.ONLY, "as_needed")] if terms[0].value else (Role.NEED, None)


def _reason_text(terms: Terms) -> str:
    return (
        wording(terms).replace("/", " or ")
        if not has(terms, "NUMBER", "SLASHED", "UK_SPAN")
        else wording(terms)
    )


@rule("for (the|a)? (DAYPART (?=CONDITION))? <TOPIC> | (to|for) (PURPOSE|reduce|stop|CHANGE|keep) <TOPIC>?")
@rule(
    "to (PURPOSE|reduce|stop|keep) (to? (PURPOSE|reduce|stop)|is|with|REL)? <TOPIC>? | to (CONDITION|ADVICE|not) <TOPIC>"
)
def _reason(terms: Terms) -> Meaning:
    if terms[-1].kind in ("reduce", "stop", "CHANGE", "is", "with", "REL"):
        raise DoubtError("can be about the dose, or about what it is for")
    return Role.REASON, _reason_text(terms)


@rule("(?= (SIDE|ADJ){0,3} (to ADJ)? <PART>{0,2} (CONDITION|GLUCOSE) | SCALE NUMBER CONDITION) <TOPIC>")
def _bare_reason(terms: Terms) -> Meaning:
    return Role.REASON, f"for {_reason_text(terms)}"


@rule("(PURPOSE|reduce) (to? (PURPOSE|reduce|stop))? <TOPIC>")
def _purpose(terms: Terms) -> Meaning:
    verb = terms[0].text
    if verb.endswith(("s", "ing")):
        return Role.NOTE, Note(wording(terms), closed=True)
    return Role.REASON, f"to {_reason_text(terms)}"


define(
    "SOURCE",
    "(the|a|all)? ((ADJ|DRUG|CONDITION|ORDINAL|next){0,3} (NOUN|SUPPLY|GLUCOSE|SCALE|sliding|CONDITION|FORM|ADVICE (?<=NOUN ADVICE)|weight|reading|amount|DEVICE)){1,4}",
)
define("SOURCES", "<SOURCE> ((and|or|slash|of|in|on|from|by|at) <SOURCE>){0,3}")


@rule("(DIRECTED|ud (?<!NUMBER ud)) ((by|on|in|per|from|at|according|with) <SOURCES>){0,2}")
@rule(
    "(according|per|as in|as on|plus (?=sliding)|with (?=sliding)|via (?=sliding)|on (?=a? sliding)) <SOURCES> | sliding"
)
def _as_directed(terms: Terms) -> Meaning:
    text = wording(terms)
    if terms[0].kind in ("per", "via", "on", "sliding"):
        text = "according to " + wording(terms if len(terms) == 1 else terms[1:])
    return Role.CONDITION, text


@rule("STANDING")
def _standing(terms: Terms) -> Meaning:
    return Role.CONDITION, terms[0].text


# What a remark or condition can hold: prose, and the words of dosing that carry no amount.
define(
    "JOIN",
    "a|the|and|or|to|of|in|on|onto|at|for|by|from|with|via|through|REL|within|is|all|slash|as|s|other|next|more|no|only|also|but|SIDE|NEAR|if|until|each|every|per|according|atleast|about|may|except|off|COMPARE|ORDINAL|please|out|starting",
)
define("SPAN", "(NUMBER|a) PERIOD")
define(
    "SUBSTANCE",
    """<READING>|<THING>|ADVICE|<VERB> (?! NUMBER (?!PERIOD|VESSEL|COUNT of))|FOOD|MEAL|MEALS|DRINK|VESSEL|DEVICE|HOW|ROUTE|COUNT|dose|course|tea|now|today
    |DIRECTED|STANDING|(?<=and) REMARK|SOME|MOMENT|<SPAN>|PERIOD|PERIODLY|DAYPART|WEEKDAY|MONTH|DATE|later|intervals|off|stop|start|continue
    |keep|leave|route|reduce (?=<THING>|the <THING>)|NUMBER COUNT (?=of DRINK)|NUMBER VESSEL""",
)
define(
    "PROSE",
    "(<JOIN>{0,5} (comma (?=<JOIN>{0,2} (<THING>|DRINK|FOOD|ADVICE)) <JOIN>{0,2})? <SUBSTANCE>){0,30}",
)
define(
    "CLAUSE",
    "(<JOIN>{0,4} (<READING>|<THING>|start|stop|course|weight|reading|COUNT|<SPAN>|DRINK|FOOD|MEALS|out|off|ADVICE (?<=is ADVICE)|ADVICE (?<=no ADVICE)|<VERB> (?<=no <VERB>))){1,12}",
)

_TIMES = ("PERIODLY", "DAYPART", "WEEKDAY", "every")
_NEW_SCHEDULE = {("to", kind) for kind in _TIMES}


@rule("(if|until) <CLAUSE> | until (DATE|WEEKDAY|MONTH NUMBER?|today|the? next dose)")
def _condition(terms: Terms) -> Meaning:
    return Role.CONDITION, wording(terms)


define(
    "DATE",
    "DATE | MONTH (NUMBER|ORDINAL) (comma? NUMBER (?=<END>))? | (NUMBER|ORDINAL) of? MONTH (NUMBER (?=<END>))?",
)
define(
    "START",
    "(on|from|at|in|with)? the? (<DATE>|next? WEEKDAY|today|now|next PERIOD|<SPAN>|(ORDINAL PERIOD|PERIOD NUMBER) (of (the|<EVERY>)? (<THING>|window){1,2})?)",
)


@rule(
    "(starting|start|and start) (<START>|the? (<SPAN>|PERIOD|DAYPART)? (REL|of|if|on|at) (<TOPIC>|window)) ((REL|of) the? <TOPIC>)?"
)
@rule("(from|on) (<DATE>|today)")
def _starting(terms: Terms) -> Meaning:
    if terms[0].kind == "on":
        return Role.CONDITION, wording(terms)
    return Role.CONDITION, "starting " + wording(term for term in terms[1:] if term.kind != "start")


def _note(terms: Terms, **marks: bool) -> Meaning:
    timed = has(terms, *_TIMES)
    pairs = {(term.kind, after.kind) for term, after in pairwise(terms)}
    if timed and terms[0].kind != "not" and (has(terms, "take", "apply", "dose") or pairs & _NEW_SCHEDULE):
        raise DoubtError("is a remark that changes the schedule", Cause.UNPLACED_WORDS)
    return Role.NOTE, Note(wording(terms[1:] if terms[0].kind == "and" else terms), timed=timed, **marks)


@rule("and? REMARK")
def _remark(terms: Terms) -> Meaning:
    return Role.NOTE, Note(terms[-1].text, closed=True)


@rule(
    "(then|and|but)? please? (is|may)? (ADVICE|REMARK|keep|leave|replaces) <PROSE> (comma? then (ADVICE|leave) <PROSE>){0,2}"
)
@rule(
    "(?<=period) (<VERB>|continue) (?=a? (NOUN|ADJ|DRINK|VESSEL|DRUG|other)|until|if|REL|for <SPAN> REL) <PROSE>"
)
def _advice(terms: Terms) -> Meaning:
    return _note(terms)


@rule("(and|but)? please? is? (not|no) <PROSE>")
def _warning(terms: Terms) -> Meaning:
    """A prohibition has to say what of: "do not take" alone would undo the dose."""
    subjects = [
        term
        for term in terms
        if term.kind not in ("not", "no", "and", "but", "is", "the", "COUNT", "dose", "please")
    ]
    if all(term.kind in ("take", "apply", "ROUTE") or term.value in ("use", "give") for term in subjects):
        raise DoubtError("forbids the dose itself", Cause.CONFLICT)
    if has(terms, "PERIODLY", "WEEKDAY", "every"):
        raise DoubtError("forbids a schedule, and so changes the dose's own", Cause.UNPLACED_WORDS)
    return _note(terms)


@rule(
    "(then|and|but)? (stop|hold|continue) (?= <JOIN>{0,3} (DRUG|NOUN)|<JOIN>{0,2} (if|REL)|until|for <READING>|for <THING>|HOW|now if) <PROSE>"
)
def _stop_if(terms: Terms) -> Meaning:
    return _note(terms)


define("IF_THEN", "if <CLAUSE> (comma|then|dash)? please? (ADVICE|not|stop|hold) <PROSE>")


@rule("(and|but|^|(?<=<MARK>)) <IF_THEN>")
def _if_then(terms: Terms) -> Meaning:
    return _note(terms)


@rule("<IF_THEN>")
def _unmarked_if_then(terms: Terms) -> Meaning:
    """With no mark before "if", the condition may be the dose's own."""
    if has(terms, "comma", "dash", "not") or len(every(terms, "if")) > 1:
        raise DoubtError("can say when to take the dose, or when to follow the advice")
    return Role.NOTE, Note(wording(terms), timed=True)


@rule(
    "(and|but|then)? may? is? (CHANGE|reduce) (or (CHANGE|reduce))? (the? dose)? (HOW|STANDING)? (PRN|DIRECTED|(according|if|per|to) <CLAUSE>) ((by|in|on) <SOURCES>)?"
)
@rule("(dose|the dose) (to? is{1,2}|may is?)? (CHANGE? (according|DIRECTED) by? <SOURCES>?|DIRECTED)")
def _adjust(terms: Terms) -> Meaning:
    return _note(terms, varies=True)


define(
    "AGAIN",
    "(the? dose|the? course|ONCE|x NUMBER|(upto|x upto) NUMBER more? (times|dose)|NUMBER more? (times|dose)|(with|the)? NUMBER COUNT|(in|REL|<EVERY>|at) atleast? <SPAN> intervals?|<SPAN> later|PRN|(if|until) <CLAUSE>|only|in other NOSE|in the other NOSE)",
)


@rule("(and|then)? (the? dose)? may? is? repeat (comma? <AGAIN>){1,6}")
def _repeat(terms: Terms) -> Meaning:
    words = wording(terms[1:] if terms[0].kind == "and" else terms)
    for count in every(terms, "NUMBER"):
        words = words.replace(f"times {count.text}", "once" if count.text == "1" else f"{count.text} times")
    return Role.NOTE, Note(words.replace("as needed", "if needed"), varies=True)


define("OTHER_STRENGTH", "(the|a|NUMBER x?)? DRUG? NUMBER UNIT (DRUG|ADJ)? (COUNT|dose)?")


@rule(
    "(<VERB>? (with|REL (?=<OTHER_STRENGTH>))) <OTHER_STRENGTH> (comma? total PERIODLY? dose? of? NUMBER UNIT (PERIODLY|(a|per) PERIOD)? total?)?",
    dosed=True,
)
def _with_another_strength(terms: Terms) -> Meaning:
    """With the 25 mcg tablet, to make 125 mcg."""
    link = every(terms, "with", "REL")[0]
    if link.text not in ("with", "along with", "together with", "in addition to", "alongside"):
        raise DoubtError("is a second amount", Cause.UNPLACED_WORDS)
    if not has(terms, "COUNT", "dose", "DRUG", "total"):
        raise DoubtError("is a second amount", Cause.UNPLACED_WORDS)
    return Role.COMPANION, wording(terms[terms.index(link) :])


@rule(
    "replaces (the|a)? (ADJ|DRUG){0,2} NUMBER UNIT (COUNT|dose)? | NUMBER PERIOD CHANGE (<END>|(?=QUANTITY))"
)
def _about_another_dose(terms: Terms) -> Meaning:
    """Replaces her 30 mg dose; 6 day taper."""
    return Role.NOTE, Note(wording(terms), closed=True, varies=has(terms, "CHANGE"))


@rule(
    "(the is|is|the|a|all)? (?=NOUN|ADJ|DRUG|WORD|a|SCALE) <TOPIC> (<JOIN>{0,3} (<THING>|ADVICE|COUNT|FOOD|DRINK|course)){0,12} (?= <END>|SUPPLY|QUANTITY|not|max|ADVICE|to PURPOSE)",
    dosed=None,
)
def _loose_remark(terms: Terms) -> Meaning:
    if not has(terms, "NOUN", "DRUG", "FORM", "SCALE", "CONDITION", "COUNT"):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return _note(terms, loose=True)


define("PACKS", "(NUMBER|a) x? (NUMBER x?)? (PERIOD|<ANY_UNIT>|SUPPLY|NOUN|FORM)?")
define(
    "TO_PHARMACY",
    "(<JOIN>{0,4} (SUPPLY|<THING>|ADVICE|CODE|<DATE>|QUANTITY (?!NUMBER)|DEVICE|COUNT|PERIODLY (?=SUPPLY|<END>))){0,20}",
)


@rule(
    "(please? QUANTITY|hash) (colon|hash|of|x|equals){0,2} <PACKS> (SUPPLY|QUANTITY (?!NUMBER)|only|STANDING)?"
)
@rule(
    "NUMBER? REFILL (colon|x|hash|equals)? NUMBER | NUMBER REFILL | (NUMBER|a) PERIOD s? (QUANTITY (?! NUMBER)|SUPPLY)"
)
@rule(
    "please? QUANTITY (PERIODLY|<EVERY> PERIOD)? <TO_PHARMACY> | PERIODLY (QUANTITY (?! NUMBER)|SUPPLY) <TO_PHARMACY>"
)
@rule(
    "(x? NUMBER x? (?=SUPPLY <END>))? SUPPLY <TO_PHARMACY> | (in|for|via|no|not|if|as|to|on) (a|the|no|is)? PERIODLY? SUPPLY <TO_PHARMACY>"
)
@rule(
    "please? (NOUN|ADJ|WORD|ADVICE|is|to|if|no|may|the){1,6} (SUPPLY|QUANTITY (?! NUMBER)) <TO_PHARMACY> | SUPPLY colon CODE | CODE (?<=CONDITION CODE)"
)
def _supply(terms: Terms) -> Meaning:
    if has(terms, "CODE") and not all(
        term.text[0].isalpha() or len(term.text) > 5 for term in every(terms, "CODE")
    ):
        raise DoubtError("is a number with no clear meaning", Cause.UNPLACED_WORDS)
    refill = first(terms, "REFILL")
    if refill and terms[0].kind == terms[-1].kind == "NUMBER":
        return Role.SUPPLY, f"dispense {terms[0].text}; refills {terms[-1].text}"
    if terms[0].kind == "hash":
        return Role.SUPPLY, f"dispense {wording(terms[1:])}"
    return Role.SUPPLY, wording(term for term in terms if term.kind not in ("colon", "hash"))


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
