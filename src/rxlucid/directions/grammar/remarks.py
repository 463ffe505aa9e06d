"""Rules for remarks, which become sentences of their own, word for word."""

import re
from itertools import pairwise

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, fallback, rule
from rxlucid.directions.grammar.shared import Note, direction_of_change, every, first, has, wording
from rxlucid.directions.lexicon import Terms

_TIMES = ("PERIODLY", "DAYPART", "WEEKDAY", "every", "AMPM")
_NEW_SCHEDULE = {("to", kind) for kind in _TIMES} | {("start", "every"), ("start", "PERIODLY")}


def _note(terms: Terms, forbids_days: bool = False, varies: bool = False, loose: bool = False) -> Meaning:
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
    return Role.NOTE, Note(
        text, timed=timed, lasts=lasts, forbids_days=forbids_days, varies=varies, loose=loose
    )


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
    """(?! <ONLY_VERB>|<CHANGE_EVERY>|(?<=NUMBER|COUNT) REMARK|^ REMARK) (then|and|but)? please?
    (is|may)?    (<ADVICE>|REMARK|keep|leave|replaces|repeat (?=the? (ADJ|CONDITION)? NOUN)|only? start
    (?=if|a? ADJ? NOUN)) <PROSE> (comma? then (<ADVICE>|leave) <PROSE>){0,2}"""
)
@rule(
    """((?<=period) | (?<=comma) (?=<VERB> within)) (<VERB>|continue)
    (?=a? (NOUN|ADJ|DRINK|VESSEL|DRUG|other)|until|if|REL|within|for <SPAN> REL) <PROSE>"""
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
    """(then|and|but)? (stop|hold|continue) (?= <JOIN>{0,3} (DRUG|NOUN|ADJ (COUNT|NOUN|PERIOD))
    |<JOIN>{0,2} (if|REL)|until|and <ADVICE>|for? <SPAN> REL|for <READING>|for <THING>|HOW|now if|on? DATE)
    <PROSE>"""
)
def _stop_if(terms: Terms) -> Meaning:
    role, note = _note(terms, varies=has(terms[1:2], "on") and terms[-1].value == "day")  # "on dialysis days"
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
        role = Role.CONDITION if has(terms[split:], "if") else Role.OWN_CONDITION  # The advice has its own.
        return [(role, wording(terms[:split])), _note(terms[split + 1 :])]
    if has(terms, "not") or len(every(terms, "if")) > 1:
        raise DoubtError("can say when to take the dose, or when to follow the advice")
    return Role.NOTE, Note(wording(terms), timed=True)


@rule(
    """(and|but|then)? may? (to? is)? (CHANGE|reduce) (or (CHANGE|reduce))? (the? dose)? (HOW|STANDING)?
    (PRN|DIRECTED|(according|if|per|to) <CLAUSE>) ((by|in|on) <SOURCES>)?"""
)
@rule(
    """(and|but|then)? (CHANGE|reduce) (the? dose)? to (WORD|PURPOSE|is)? NUMBER (ADJ|CONDITION){0,3}
    NOUN (PERIODLY|(a|per|slash|<EVERY>) PERIOD)"""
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


@rule("(?<=<MARK>) may? (CHANGE|reduce) (the? dose)? by NUMBER <ANY_UNIT> (if <CLAUSE>|DIRECTED) <END>")
@rule("(?<=period) if AMPM? <CLAUSE> comma? may? (CHANGE|reduce) (the? dose)? by NUMBER <ANY_UNIT> <END>")
@rule("""(and|then|but)? may? (CHANGE|reduce) (the? dose)? (HOW|STANDING)? by NUMBER <ANY_UNIT>? comma?
    (PERIODLY|(<EVERY>|a|per) NUMBER? (PERIOD|DAYPART)|at (NUMBER PERIOD|PERIODLY) intervals)
    (comma? (PRN|DIRECTED|(until|if|according) <CLAUSE>|until (stop|off)|STANDING|total <SPAN> <END>
    |(upto|to|max|until) (total|NOUN|dose|of){0,3} NUMBER <ANY_UNIT>?
    (PERIODLY|FREQUENCY|(a|per|slash) PERIOD|(at|every) DAYPART)?)){0,3}""")
def _titrate(terms: Terms) -> Meaning:
    """Increase by 2 units every 3 days until ..."""
    words = wording(terms[1:] if terms[0].kind == "and" else terms).replace("no more than", "to a maximum of")
    words = re.sub(r"total (?=\d+ (day|week|month)s?$)", "for a total of ", words)
    return Role.NOTE, Note(words, varies=True, titrates=direction_of_change(terms))


@rule(
    """(?<=<MARK>) (start|starting|STANDING) (with|at|<VERB>)?
    (<EVERY> (other|ORDINAL|NUMBER) (DAYPART|PERIOD)|<TIMES> <PER>|NUMBER (DAYPART|PERIOD) (a|per) PERIOD)
    (for <SPAN>)? comma? (and|then)? (HOW|STANDING)? CHANGE (HOW|STANDING)?
    (to (<EVERY> DAYPART|PERIODLY))? (DIRECTED|if <CLAUSE>) <END>"""
)
def _build_up(terms: Terms) -> Meaning:
    """Apply nightly; start every other night and increase as tolerated."""
    return Role.NOTE, Note(wording(terms), timed=True, varies=True)


define(
    "AGAIN",
    """(the? dose|the? course|ONCE|x NUMBER|(upto|x upto) NUMBER more? (times|dose)|NUMBER more?
    (times|dose)|(with|the)? NUMBER COUNT|(in|REL|<EVERY>|at) atleast? <SPAN> intervals?|<SPAN> later
    |(at|in) the? (MEAL|DAYPART)
    |PRN|hourly|PERIODLY|(if|until) <CLAUSE>|only|in other NOSE|in the other NOSE)""",
)


@rule("""(and|then|(?<=period) if <CLAUSE> comma?)? (the? dose)? may? is? repeat (comma? <AGAIN>){1,6}""")
@rule("""(and|then|(?<=period) if <CLAUSE> comma?)? may?
    ((take|VERB) (a? extra dose?|a ORDINAL (dose|COUNT)|(?<=may .) ORDINAL (dose|COUNT))
    |a extra dose|a? ORDINAL (dose|COUNT) (may is? (take|VERB))?) (comma? <AGAIN>){1,6}""")
@rule("(and|then|(?<=period)) extra (in|REL) <SPAN> times? (PRN|if <CLAUSE>)? <END>", dosed=True)
@rule("((?<=period) PRN comma? | (?<=comma) PRN) may? repeat (comma? <AGAIN>){1,6}", dosed=True)
def _repeat(terms: Terms) -> Meaning:
    if terms[0].kind == "PRN" and terms[0].value != "if":
        raise DoubtError("can be about the dose, or only about the repeat")
    words = wording(terms[1:] if terms[0].kind == "and" else terms)
    for count in every(terms, "NUMBER"):
        words = words.replace(f"times {count.text}", "once" if count.text == "1" else f"{count.text} times")
    words = words.replace(" times every ", " times, every ")  # They are not so many in each period.
    return Role.NOTE, Note(words.replace("as needed", "if needed"), varies=True)


@rule("(?<=<MARK>) ADVICE the? (COUNT|DEVICE|NOUN)? with NUMBER (UNIT|COUNT) (?!of) <PROSE> <END>")
def _priming(terms: Terms) -> Meaning:
    """Prime the pen with 2 units: they are no dose."""
    if terms[0].value != "readies" and every(terms, "UNIT", "COUNT")[-1].value not in ("mL", "ounce"):
        raise DoubtError("is a second amount", Cause.UNPLACED_WORDS)
    return _note(terms)


define("OTHER_STRENGTH", "(the|a|NUMBER x?)? DRUG? NUMBER UNIT (DRUG|ADJ)? (COUNT|dose)?")


@rule(
    """(<VERB>? (with|REL (?=<OTHER_STRENGTH>))) <OTHER_STRENGTH>
    (comma? total PERIODLY? dose? of? NUMBER UNIT (PERIODLY|(a|per) PERIOD)? total?)?""",
    dosed=True,
)
def _with_another_strength(terms: Terms) -> Meaning:
    """With the 25 mcg tablet, to make 125 mcg."""
    link = every(terms, "with", "REL")[0]
    if link.text not in ("with", "along with", "together with", "in addition to", "alongside"):
        raise DoubtError("is a second amount", Cause.UNPLACED_WORDS)
    if not has(terms, "COUNT", "dose", "DRUG", "total") and terms[-1].value not in ("mg", "mcg"):
        raise DoubtError("is a second amount", Cause.UNPLACED_WORDS)
    return Role.COMPANION, re.sub(r",? total (?=.)", ", total ", wording(terms[terms.index(link) :]))


@rule("(^|(?<=<MARK>)) for? the? ADJ? NOUN{1,2} (to VERB|VERB) <END>")
@rule("(?<=FREQUENCY|od|PERIODLY|DAYPART) NOUN{1,2} to VERB <END>")
@rule("^ (ADJ|NOUN|WORD|CONDITION){0,2} NOUN (?= <VERB> NUMBER)")
@rule("(?<=<MARK>) WORD? keep NUMBER (COUNT|DEVICE)? (with is)? (at all times|(at|in) the? NOUN)? <END>")
@rule("may? alternate with DRUG (or DRUG)? <END> | ^ CHANGE (?=colon)")
@rule("(?<=period) next dose is? WORD? (today|on? WEEKDAY|on? <DATE>|in <SPAN>) <END>")
@rule(
    """replaces (the|a)? (ADJ|DRUG){0,2} NUMBER (UNIT|RATE) (COUNT|dose)?
    | NUMBER PERIOD CHANGE (<END>|(?=QUANTITY))"""
)
def _about_another_dose(terms: Terms) -> Meaning:
    """Replaces her 30 mg dose; 6 day taper."""
    return Role.NOTE, Note(wording(terms), closed=True, varies=has(terms[1:], "CHANGE"))


@rule(
    """(the is|is|the|a|all)? (?=NOUN|ADJ|DRUG|WORD|a|SCALE|CONDITION <ADVICE>) <TOPIC>
    (<JOIN>{0,3} (<THING>|<ADVICE>|COUNT|FOOD|DRINK|course)){0,12}
    (?= <END>|SUPPLY|QUANTITY|not|max|<ADVICE>|to PURPOSE)""",
    dosed=None,
)
def _loose_remark(terms: Terms) -> Meaning:
    if len(terms) < 2 and not has(terms, "NOUN", "DRUG", "FORM", "SCALE"):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return _note(terms, loose=True)


@rule(
    """((?<=period|dash|open|comma) (?=NOUN|WORD|the|is|a|ADJ|DRUG|ORDINAL|PURPOSE) | then (?=WORD|NOUN))
    <PROSE> (no <PROSE>)? <END>"""
)
def _sentence_of_prose(terms: Terms) -> Meaning:
    if not has(
        terms,
        "NOUN",
        "DRUG",
        "CONDITION",
        "SUPPLY",
        "ADVICE",
        "REFILL",
        "FORM",
        "SCALE",
        "GLUCOSE",
        "course",
        "ADJ",
    ):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    if has(terms, "take", "apply", "ROUTE", "MEAL", "MEALS", "PERIOD") and not has(
        terms, "NOUN", "ADVICE", "SUPPLY", "CONDITION"
    ):
        raise DoubtError("is a remark that may change the dose", Cause.UNPLACED_WORDS)
    return _note(terms, loose=True)


define(
    "AFTER_TIMING",
    "(?<=<MARK>|PERIODLY|FREQUENCY|od|qd|DAYPART|PERIOD|PRN|DIRECTED|CONDITION|FOOD|MEAL|MEALS|on)",
)


@rule("(?<=<MARK>) NUMBER PERIODLY (NOUN|SCALE){1,2} (WORD|ADJ)? <END>", dosed=True)
@rule("<AFTER_TIMING> NOUN{1,2} (PERIODLY|every NUMBER? PERIOD) <END>")
@rule("<AFTER_TIMING> PERIODLY (?=ADJ? CONDITION? (NOUN|SCALE)|<ADVICE> <END>) <PROSE>")
def _periodic_remark(terms: Terms) -> Meaning:
    """Monthly blood tests: the period is not the dose's."""
    return _note(terms)


define(
    "HARMLESS",
    """<READING>|<THING>|<ADVICE>|a|the|and|or|to|of|in|on|onto|at|for|by|from|with|via|through|REL
    |within|is|all |slash|as|s|also|but|SIDE |NEAR|if|until|according|about|may|COMPARE|please|out
    |FOOD|DRINK|VESSEL |DEVICE|HOW|DIRECTED|SUPPLY|keep|leave|course|hyphen
    |(next|other|extra|each|every|no|more|off|only|ORDINAL|stop|start|reduce|per)
    (?=<THING>|FORM|SIDE)""",
)


@fallback("""(?<=period|dash|open|comma) (<SPAN>|ORDINAL PERIOD|<HARMLESS>|COUNT|MONTH|DATE|REFILL|QUANTITY
    |now
    |today|later|more|no|not|off|ORDINAL |STANDING|MOMENT|<VERB>|(?<=COMPARE) (ONCE|NUMBER times)
    (a|per) PERIOD){2,40} <END>""")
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
    """(?<!period|comma|dash|open|NUMBER|COUNT|UNIT) (?!^) <HARMLESS>{2,20}
    (?<=<THING>|<ADVICE>|DRINK|FOOD|DEVICE|SUPPLY|course) <END>"""
)
def _trailing_words(terms: Terms) -> Meaning:
    """Words at the end of a sentence that name no amount and no time. They stay at its end."""
    return Role.TRAILING, wording(terms)
