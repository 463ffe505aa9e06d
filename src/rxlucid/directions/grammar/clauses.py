"""Rules for reasons, conditions and remarks, which are carried over word for word.

No dose, count or period can hide in one: each pattern names the few places where a number may stand.
"""

import re
from itertools import pairwise

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, fallback, plain, rule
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
    "to (PURPOSE|reduce|stop|keep) (to? (PURPOSE|reduce|stop)|is|with|REL)? <TOPIC>? | to (CONDITION|<ADVICE>|not) <TOPIC>"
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
    "(the|a|all)? ((ADJ|DRUG|CONDITION|ORDINAL|next|<PART>){0,3} (NOUN|SUPPLY|GLUCOSE|SCALE|sliding|CONDITION|FORM|<ADVICE> (?<=NOUN <ADVICE>)|weight|reading|amount|DEVICE)){1,4}",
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


@rule(
    "(by|from) (a|the)? (ADJ|NOUN){0,2} NOUN ((and|or|at|in) <SOURCE>)? | in (the|a|all)? (CONDITION|ADJ|NOUN){0,3} (NOUN|CONDITION)"
)
@rule("STANDING | per COUNT")
def _standing(terms: Terms) -> Meaning:
    return Role.CONDITION, wording(terms)


# What a remark or condition can hold: prose, and the words of dosing that carry no amount.
define(
    "JOIN",
    "a|the|and|or|to|of|in|on|onto|at|for|by|from|with|via|through|REL|within|is|all|slash|as|s|other|next|extra (?=<THING>|REFILL|SUPPLY|DRINK)|more|no|only|also|but|SIDE|NEAR|if|until|each|every|per|according|atleast|about|may|except|off|COMPARE|ORDINAL|please|out|starting",
)
define("SPAN", "(NUMBER|a) PERIOD")
define(
    "SUBSTANCE",
    """<READING>|<THING>|<ADVICE>|<VERB> (?! NUMBER (?!PERIOD|VESSEL|COUNT of))|FOOD|MEAL|MEALS|DRINK|VESSEL|DEVICE|HOW|ROUTE|COUNT|dose|course|tea|now|today
    |DIRECTED|STANDING|(?<=and) REMARK|SOME|MOMENT|SAME|(?<=at|REL|by|until) (NUMBER|CLOCK) AMPM|<SPAN>|PERIOD|PERIODLY|DAYPART|WEEKDAY|MONTH|DATE|later|intervals|off|stop|start|continue
    |keep|leave|route|SUPPLY|REFILL (?! colon? NUMBER)|(?<=next|extra) QUANTITY|ORDINAL (?= <END>|WORD|<ADVICE>|REL)|reduce (?=<THING>|the <THING>)|NUMBER COUNT (?=of DRINK)|NUMBER VESSEL""",
)
define(
    "PROSE",
    "(<JOIN>{0,5} (comma (?=<JOIN>{0,2} (<THING>|DRINK|FOOD|<ADVICE>)) <JOIN>{0,2})? <SUBSTANCE>){0,30}",
)
define(
    "CLAUSE",
    "(<JOIN>{0,4} (<READING>|<THING>|MOMENT (?=<THING>)|SIDE (?=not|<ADVICE>|comma)|(?<=REL) <ADVICE>|start|stop|course|weight|reading|COUNT|<SPAN>|DRINK|FOOD|MEALS|(?<=REL|until|if|the) SUPPLY|out|off|<ADVICE> (?<=is <ADVICE>)|<ADVICE> (?<=no <ADVICE>)|<VERB> (?<=no <VERB>))){1,12}",
)

_TIMES = ("PERIODLY", "DAYPART", "WEEKDAY", "every", "AMPM")
_NEW_SCHEDULE = {("to", kind) for kind in _TIMES}


@rule(
    "and (continue for?|for) <SPAN> REL (<TOPIC>|<ADVICE> <END>)? | ONCE (the? (CONDITION|NOUN) is?)? (WORD|ADJ) (?=<MARK>|$|then)"
)
@rule(
    "(if|until) <CLAUSE> | (until|through) the? (ORDINAL PERIOD|PERIOD NUMBER) of <CLAUSE> | atleast NUMBER MEASURE | until (DATE|WEEKDAY|MONTH NUMBER?|today|the? next dose)"
)
def _condition(terms: Terms) -> Meaning:
    return Role.CONDITION, wording(terms)


@rule("except (on|for|if|REL)? (the? PERIOD (of|is)?)? <CLAUSE> PERIOD? | on (the|no)? <TOPIC> PERIOD")
@rule("on the? PERIOD (of|is|with|REL) <CLAUSE>")
def _on_some_days(terms: Terms) -> Meaning:
    return Role.SOME_DAYS, wording(terms)


define(
    "DATE",
    "DATE | MONTH (NUMBER|ORDINAL) (comma? NUMBER (?=<END>))? | (NUMBER|ORDINAL) of? MONTH (NUMBER (?=<END>))?",
)
define(
    "START",
    "(on|from|at|in|with)? the? (<DATE>|next? WEEKDAY|today|now|next PERIOD|<SPAN>|(ORDINAL PERIOD|PERIOD NUMBER) (of (the|<EVERY>)? (<THING>|window){1,2})?)",
)


@rule(
    "(starting|start|and start) (<START>|the? (<SPAN>|PERIOD|DAYPART)? (REL|of|if|on|at) (<TOPIC>|window)) ((REL|of) the? <TOPIC>)? (comma? REL (<TOPIC>|<ADVICE> (?=comma|and)))?"
)
@rule("(from|on) (<DATE>|today) | from <SPAN> (?=until)")
def _starting(terms: Terms) -> Meaning:
    if terms[0].kind == "on" or (terms[0].kind == "from" and has(terms, "PERIOD")):
        return Role.CONDITION, wording(terms)
    return Role.CONDITION, "starting " + wording(term for term in terms[1:] if term.kind != "start")


def _note(terms: Terms, **marks: bool) -> Meaning:
    timed = has(terms, *_TIMES)
    pairs = {(term.kind, after.kind) for term, after in pairwise(terms)}
    if (
        timed
        and not has(terms[:2], "not", "no")
        and (has(terms, "take", "apply", "dose") or pairs & _NEW_SCHEDULE)
    ):
        raise DoubtError("is a remark that changes the schedule", Cause.UNPLACED_WORDS)
    lasts = len(terms) > 3 and terms[-3].kind == "for" and terms[-1].value in ("day", "week", "month")
    text = wording(terms[1:] if terms[0].kind == "and" else terms)
    return Role.NOTE, Note(text, timed=timed, lasts=lasts, **marks)


@rule("and? REMARK")
def _remark(terms: Terms) -> Meaning:
    return Role.NOTE, Note(terms[-1].text, closed=True)


define("ONLY_VERB", "^ CARE ((?! .{0,80} <VERB>) | (?= the? COUNT (every|ONCE|NUMBER times|PERIODLY)))")


@rule("<ONLY_VERB> (the? (SIDE|ADJ){0,2} (<PART>|COUNT|CONDITION) ((and|or) <PART>)?)?")
def _care_as_verb(terms: Terms) -> Meaning | list[Meaning]:
    """ "Wash" and "change" begin a remark, unless the direction has no other verb."""
    verb: Meaning = (Role.VERB, terms[0].value)
    thing = wording(terms[1:])
    return [verb, (Role.WHAT, thing if has(terms, "the") else f"the {thing}")] if thing else verb


define("CHANGE_EVERY", "and? CARE (the? COUNT|is)? (?= every|ONCE|NUMBER times|PERIODLY)")


@rule("(?!^) <CHANGE_EVERY>")
def _change_every(terms: Terms) -> Meaning:
    """Apply 1 patch and change it twice a week."""
    if every(terms, "CARE")[0].value not in ("change", "replace"):
        raise DoubtError("is a second instruction with a schedule of its own")
    return Role.HOW, "and change it"


@rule(
    "(?! <ONLY_VERB>|<CHANGE_EVERY>) (then|and|but)? please? (is|may)? (<ADVICE>|REMARK|keep|leave|replaces|repeat (?=the? (ADJ|CONDITION)? NOUN)|only? start (?=if|a? ADJ? NOUN)) <PROSE> (comma? then (<ADVICE>|leave) <PROSE>){0,2}"
)
@rule(
    "((?<=period) | (?<=comma) (?=<VERB> within)) (<VERB>|continue) (?=a? (NOUN|ADJ|DRINK|VESSEL|DRUG|other)|until|if|REL|within|for <SPAN> REL) <PROSE>"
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
    return _note(terms, forbids_days=has(terms, "PERIODLY", "WEEKDAY", "every"))


@rule(
    "(then|and|but)? (stop|hold|continue) (?= <JOIN>{0,3} (DRUG|NOUN|ADJ (COUNT|NOUN|PERIOD))|<JOIN>{0,2} (if|REL)|until|and <ADVICE>|for? <SPAN> REL|for <READING>|for <THING>|HOW|now if) <PROSE>"
)
def _stop_if(terms: Terms) -> Meaning:
    role, note = _note(terms)
    # To a patient, "hold" means to keep in the hand.
    return role, note._replace(
        text=re.sub(
            r"^(with)?hold( the)?( dose| medication)?(?= (if|for|when|while|until) )",
            "skip the dose",
            note.text,
        )
    )


define("IF_THEN", "if <CLAUSE> (comma|then|dash)? please? (<ADVICE>|not|stop|hold) <PROSE>")


@rule("(and|but|^|(?<=<MARK>)) <IF_THEN>")
def _if_then(terms: Terms) -> Meaning:
    return _note(terms)


@rule("<IF_THEN>")
def _unmarked_if_then(terms: Terms) -> Meaning | list[Meaning]:
    """With no mark before "if", the condition may be the dose's own."""
    if mark := first(terms, "comma", "dash"):
        split = terms.index(mark)
        return [(Role.OWN_CONDITION, wording(terms[:split])), _note(terms[split + 1 :])]
    if has(terms, "not") or len(every(terms, "if")) > 1:
        raise DoubtError("can say when to take the dose, or when to follow the advice")
    return Role.NOTE, Note(wording(terms), timed=True)


@rule(
    "(and|but|then)? may? (to? is)? (CHANGE|reduce) (or (CHANGE|reduce))? (the? dose)? (HOW|STANDING)? (PRN|DIRECTED|(according|if|per|to) <CLAUSE>) ((by|in|on) <SOURCES>)?"
)
@rule(
    "(and|but|then)? (CHANGE|reduce) (the? dose)? to (WORD|PURPOSE|is)? NUMBER (ADJ|CONDITION){0,3} NOUN (PERIODLY|(a|per|slash|<EVERY>) PERIOD)"
)
@rule("(and|but)? double (the? dose|upto?)? (for <SPAN>)? (if|REL) <CLAUSE> (for <SPAN>)?")
@rule("(dose|the dose) (to? is{1,2}|may is?)? (CHANGE? (according|DIRECTED) by? <SOURCES>?|DIRECTED)")
def _adjust(terms: Terms) -> Meaning:
    change = first(terms, "CHANGE", "reduce")
    if (
        change
        and change.value != "adjust"
        and has(terms[terms.index(change) + 1 :][:1], "to")
        and not has(terms, "NUMBER")
    ):
        raise DoubtError("gives a goal, but not the steps to it", Cause.INCOMPLETE)
    return _note(terms, varies=True)


@rule("(?<=period) if DAYPART? <CLAUSE> comma? may? (CHANGE|reduce) (the? dose)? by NUMBER <ANY_UNIT> <END>")
@rule("""(and|then|but)? may? (CHANGE|reduce) (the? dose)? (HOW|STANDING)? by NUMBER <ANY_UNIT>? comma?
    (PERIODLY|(<EVERY>|a|per) NUMBER? (PERIOD|DAYPART)|at (NUMBER PERIOD|PERIODLY) intervals)
    (comma? (PRN|DIRECTED|(until|if|according) <CLAUSE>|until (stop|off)|STANDING|(upto|to|max|until) (total|NOUN|dose|of){0,3} NUMBER <ANY_UNIT>? (PERIODLY|FREQUENCY|(a|per|slash) PERIOD)?)){0,3}""")
def _titrate(terms: Terms) -> Meaning:
    """Increase by 2 units every 3 days until ..."""
    words = wording(terms[1:] if terms[0].kind == "and" else terms).replace("no more than", "to a maximum of")
    return Role.NOTE, Note(words, varies=True)


define(
    "AGAIN",
    "(the? dose|the? course|ONCE|x NUMBER|(upto|x upto) NUMBER more? (times|dose)|NUMBER more? (times|dose)|(with|the)? NUMBER COUNT|(in|REL|<EVERY>|at) atleast? <SPAN> intervals?|<SPAN> later|PRN|(if|until) <CLAUSE>|only|in other NOSE|in the other NOSE)",
)


@rule("""(and|then|(?<=period) if <CLAUSE> comma?)? (the? dose)? may? is? repeat (comma? <AGAIN>){1,6}""")
@rule("""(and|then|(?<=period) if <CLAUSE> comma?)? may? ((take|VERB) (a? extra dose?|a ORDINAL (dose|COUNT))|a? ORDINAL (dose|COUNT) (may is? (take|VERB))?)
    (comma? <AGAIN>){1,6}""")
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
    "^ DRUG{1,2} ((NUMBER|SLASHED) UNIT ((slash|per) NUMBER? UNIT)? <LOOKS> (COUNT|FORM)|<LOOKS> (COUNT|FORM)?) (?=<MARK>|<VERB>)"
)
def _product(terms: Terms) -> Meaning:
    """Aspirin 75 mg tablets, ..."""
    return Role.NOTE, Note(wording(terms), closed=True)


@rule(
    "(the is|is|the|a|all)? (?=NOUN|ADJ|DRUG|WORD|a|SCALE|CONDITION <ADVICE>) <TOPIC> (<JOIN>{0,3} (<THING>|<ADVICE>|COUNT|FOOD|DRINK|course)){0,12} (?= <END>|SUPPLY|QUANTITY|not|max|<ADVICE>|to PURPOSE)",
    dosed=None,
)
def _loose_remark(terms: Terms) -> Meaning:
    if not has(terms, "NOUN", "DRUG", "FORM", "SCALE", "CONDITION", "COUNT", "ADVICE"):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return _note(terms, loose=True)


@rule(
    "((?<=period|dash|open|comma) (?=NOUN|WORD|the|is|a|ADJ|DRUG|ORDINAL|PURPOSE) | then (?=WORD)) <PROSE> (no <PROSE>)? <END>"
)
def _sentence_of_prose(terms: Terms) -> Meaning:
    if not has(
        terms, "NOUN", "DRUG", "CONDITION", "SUPPLY", "ADVICE", "REFILL", "FORM", "SCALE", "GLUCOSE", "course"
    ):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    if has(terms, "take", "apply", "ROUTE", "MEAL", "MEALS", "PERIOD") and not has(
        terms, "NOUN", "ADVICE", "SUPPLY", "CONDITION"
    ):
        raise DoubtError("is a remark that may change the dose", Cause.UNPLACED_WORDS)
    return _note(terms, loose=True)


@rule("NUMBER (FORM|COUNT|DEVICE)? for NOUN (and|comma) NUMBER for NOUN", dosed=True)
def _where_to_keep(terms: Terms) -> Meaning:
    """1 for home and 1 for school."""
    if has(terms, "COUNT") and every(terms, "COUNT")[0].value not in ("pen", "bottle", "tube"):
        raise DoubtError("can be a dose, or a quantity to supply")
    return Role.SUPPLY, wording(terms)


define(
    "AFTER_TIMING",
    "(?<=<MARK>|PERIODLY|FREQUENCY|od|qd|DAYPART|PERIOD|PRN|DIRECTED|CONDITION|FOOD|MEAL|MEALS|on)",
)


@rule("<AFTER_TIMING> PERIODLY (?=ADJ? CONDITION? (NOUN|SCALE)|<ADVICE> <END>) <PROSE>")
def _periodic_remark(terms: Terms) -> Meaning:
    """Monthly blood tests: the period is not the dose's."""
    return _note(terms)


define("PACKS", "(NUMBER|a) x? (NUMBER x?)? (PERIOD|<ANY_UNIT>|SUPPLY|NOUN|FORM)?")
define(
    "TO_PHARMACY",
    "(<JOIN>{0,4} (SUPPLY|<THING>|<ADVICE>|CODE|<DATE>|only <END>|(?<=on) WEEKDAY|(?<=SUPPLY) (for|atleast)? <SPAN>|QUANTITY (?!NUMBER)|DEVICE|COUNT|PERIODLY (?=SUPPLY|<END>))){0,20}",
)


@rule(
    "(please? QUANTITY|hash) (colon|hash|of|x|equals){0,2} <PACKS> (SUPPLY|QUANTITY (?!NUMBER)|only|STANDING)?"
)
@rule(
    "NUMBER? REFILL (colon|x|hash|equals)? NUMBER | NUMBER REFILL | for? (NUMBER|a) PERIOD s? (QUANTITY (?! NUMBER)|SUPPLY)"
)
@rule(
    "please? QUANTITY (PERIODLY|<EVERY> PERIOD)? <TO_PHARMACY> | <AFTER_TIMING> PERIODLY (QUANTITY (?! NUMBER)|SUPPLY) <TO_PHARMACY>"
)
@rule(
    "(x? NUMBER x? (?=SUPPLY (<END>|<SPAN>)))? SUPPLY <TO_PHARMACY> | (in|for|via|no|not|if|as|to|on) (a|the|no|is)? PERIODLY? SUPPLY <TO_PHARMACY>"
)
@rule(
    "please? (NOUN|ADJ|WORD|<ADVICE>|is|to|if|no|may|the){1,6} (SUPPLY|QUANTITY (?! NUMBER)) <TO_PHARMACY> | SUPPLY colon (CODE|<TOPIC>){1,3} | CODE (?<=CONDITION CODE)"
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
    return Role.SUPPLY, wording(term for term in terms if term.kind not in ("colon", "hash")).replace(
        "times ", "x "
    )


define(
    "HARMLESS",
    """<THING>|<ADVICE>|a|the|and|or|to|of|in|on|onto|at|for|by|from|with|via|through|REL|within|is|all|slash|as|s|also|but|SIDE
    |NEAR|if|until|according|about|may|COMPARE|please|out|FOOD|DRINK|VESSEL|DEVICE|HOW|DIRECTED|SUPPLY|keep|leave|course|hyphen
    |(next|other|extra|each|every|no|more|off|only|ORDINAL|stop|start|reduce|per) (?=<THING>|FORM|SIDE)|<READING>""",
)


@fallback("""(?<=period|dash|open|comma) (<HARMLESS>|<SPAN>|ORDINAL PERIOD|COUNT|MONTH|DATE|REFILL|QUANTITY|now|today|later|more|no|not|off|ORDINAL
    |STANDING|MOMENT|<VERB>|(?<=COMPARE) (ONCE|NUMBER times) (a|per) PERIOD){2,40} <END>""")
def _remark_sentence(terms: Terms) -> Meaning:
    """A sentence of its own that names no amount and no schedule."""
    kinds = [term.kind for term in terms]
    doses = has(
        terms,
        "take",
        "apply",
        "VERB",
        "COUNT",
        "not",
        "no",
        "stop",
        "start",
        "off",
        "more",
        "extra",
        "reduce",
    )
    if kinds[0] in ("or", "and", "for", "with", "in", "on", "at", "to", "REL", "until", "NUMBER") or (
        doses and not has(terms, "ADVICE", "NOUN", "CONDITION")
    ):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    if kinds[0] == "if" and not has(terms, "ADVICE", "CARE"):
        raise DoubtError("is a condition with nothing to do", Cause.INCOMPLETE)
    return _sentence_of_prose(terms)


@fallback(
    "(?<!period|comma|dash|open|NUMBER|COUNT|UNIT) (?!^) <HARMLESS>{2,20} (?<=<THING>|<ADVICE>|DRINK|FOOD|DEVICE|SUPPLY|course) <END>"
)
def _trailing_words(terms: Terms) -> Meaning:
    """Words at the end of a sentence that name no amount and no time. They stay at its end."""
    return Role.TRAILING, wording(terms)


plain("start (?=NUMBER)", Role.CONDITION, "at first")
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
