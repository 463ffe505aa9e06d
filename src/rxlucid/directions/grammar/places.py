"""Rules for the route, the site, the device and the manner."""

from typing import NamedTuple

from rxlucid.core.routes import Route, route_table
from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, fallback, rule
from rxlucid.directions.grammar.shared import Note, every, has, wording
from rxlucid.directions.lexicon import Terms

_INTERCHANGEABLE = (
    {Route.ORAL, Route.SUBLINGUAL, Route.BUCCAL, Route.ENTERAL},
    {Route.SUBCUTANEOUS, Route.INTRAMUSCULAR, Route.INTRAVENOUS},
)
_ROUTES = {"EYE": Route.OPHTHALMIC, "EAR": Route.OTIC, "NOSE": Route.NASAL}


class Site(NamedTuple):
    text: str
    route: Route | None = None
    needs_drops: bool = False  # `os` and `ad` are sites only where drops are given.
    as_reason: str | None = (
        None  # Where nothing is applied, "skin" or "to clear infection" is what it is for.
    )
    mouth: bool = False


@rule("(by|via|per|through|for|in|to)? (the|a)? ROUTE (route | VERB (?<=for ROUTE VERB))?")
@rule("(by|via|for|as a?)? ROUTE COUNT")
def _route(terms: Terms) -> Meaning:
    last = terms[-1]
    if (last.kind == "COUNT" and last.value not in ("injection", "inhalation", "tube")) or (
        last.kind == "VERB" and last.value != "use"
    ):
        raise DoubtError("is no route", Cause.UNPLACED_WORDS)
    route = every(terms, "ROUTE")[0]
    if route.value is Route.ENTERAL and route.text != route_table()[route.value].wording:
        return Role.SITE, Site(route.text, route.value)  # A patient can have two tubes.
    return Role.ROUTE, route.value


@rule("(?<=COUNT comma) ADJ (?=comma)")
@fallback("(?<=COUNT|comma) ADJ (?= comma|FREQUENCY|PERIODLY|qd|every|ONCE|NUMBER times)")
def _route_as_adjective(terms: Terms) -> Meaning:
    """1 spray, nasal, twice a day."""
    if terms[0].text not in tuple(Route):
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return Role.ROUTE, Route(terms[0].text)


@rule("(by|via)? ROUTE (or|slash) (by|via)? ROUTE")
def _either_route(terms: Terms) -> Meaning:
    """By mouth or under the tongue: the step has no one route."""
    routes = every(terms, "ROUTE")
    if not any({term.value for term in routes} <= kindred for kindred in _INTERCHANGEABLE):
        raise DoubtError("offers a choice of two routes")
    return Role.HOW, " or ".join(term.text for term in routes)


@rule("(by|via|for|as a?) HOW ROUTE COUNT?")
def _route_and_manner(terms: Terms) -> list[Meaning]:
    """By deep IM injection."""
    return [_route(terms), (Role.HOW, every(terms, "HOW")[0].text)]


define(
    "WHICH",
    """(the|a|all|<EVERY>|SIDE|ADJ|CONDITION (?=ADJ? BODY)|alternate|other|HOW (?=BODY)|comma (?=ADJ)
    |(and|or|slash) (?=SIDE|ADJ)){0,6}""",
)
define("PLACE", "<WHICH> <PART>{1,3} s?")
define(
    "MORE_PLACES",
    """((and|or|comma|comma and|slash|of|on|in|onto|to|(and|or|comma) (to|in|on|onto)
    |(and|comma) REL (?=the? BODY (?!NOUN|FOOD|WORD|BODY)))? <PLACE> (?!CONDITION)){0,6}""",
)


@rule("alternate (BODY|NOSE|EYE|EAR){1,2} <END>")
def _alternate_sites(terms: Terms) -> Meaning:
    return Role.NOTE, Note(wording(terms), closed=True)


@rule(
    """(to|in|on|onto|at|per|by (?=each|SIDE)|upto|COMPARE) <PLACE> (route|(?<=BODY|MOUTH) CONDITION)?
    <MORE_PLACES>"""
)
@rule(
    """(to|on|onto|in) NUMBER (EYE|EAR|NOSE|BODY) | (?=SIDE|each|all|the) <PLACE> <MORE_PLACES>
    | <PART> <MORE_PLACES>"""
)
def _site(terms: Terms) -> Meaning:
    terms = tuple(term for term in terms if term.kind != "route")
    lead = (
        terms[0]
        if terms[0].kind in ("to", "in", "on", "onto", "at", "per", "by", "upto", "COMPARE")
        else None
    )
    rest = terms[1:] if lead else terms
    parts = {term.kind for term in every(rest, "BODY", "MOUTH", "EYE", "EAR", "NOSE")}
    inside = lead is None or lead.kind in ("to", "in", "per", "by") or lead.text in ("into", "in to")
    route = _ROUTES.get(parts.pop()) if len(parts) == 1 and inside else None
    if lead and lead.kind == "COMPARE":
        word = "over" if lead.value == "above" else "under"
    elif route and (
        lead is None or lead.kind != "to" or route is Route.OPHTHALMIC or has(rest, "each", "SIDE")
    ):
        word = "in"
    else:
        word, route = lead.text if lead and lead.kind not in ("per", "by") else "to", None
    needs_article = rest[0].kind not in ("the", "a", "all", "each", "every", "NUMBER", "ADJ", "alternate")
    article = (
        "the "
        if needs_article
        and rest[0].text != "both"
        and not (
            lead and lead.kind == "onto" and word.endswith((" the", " each", " both", " entire", " affected"))
        )
        else ""
    )
    as_reason = (
        f"for {wording(rest)}" if lead is None and not has(rest, "SIDE", "each", "all", "the") else None
    )
    return Role.SITE, Site(
        f"{word} {article}{wording(rest)}", route, as_reason=as_reason, mouth=has(rest, "MOUTH")
    )


@rule("(to|on|onto) the? (SIDE|ADJ){0,2} CONDITION{1,2} ((on|of|in) <PLACE>)? <MORE_PLACES>")
def _sore_place(terms: Terms) -> Meaning:
    """To the rash. Where nothing is applied, "to control heart rate" is what the dose is for."""
    is_purpose = terms[0].kind == "to" and (
        terms[1].kind == "ADJ" or len(every(terms[1:3], "CONDITION")) == 2
    )
    return Role.SITE, Site(wording(terms), as_reason=wording(terms) if is_purpose else None)


@rule("(to|on|onto) (the|a|all)? (SIDE|ADJ){1,3} COUNT ((on|of) <PLACE>)? (?! NUMBER <ANY_UNIT>)")
def _patches_of_skin(terms: Terms) -> Meaning:
    if every(terms, "COUNT")[0].text != "patches":
        raise DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)
    return Role.SITE, Site(wording(terms))


@rule("(in|to)? SIDED")
def _latin_site(terms: Terms) -> Meaning:
    text = terms[-1].text
    return Role.SITE, Site(text, Route.OPHTHALMIC if text.endswith("eye") else Route.OTIC, needs_drops=True)


@rule("(?<=COUNT) as (?= FREQUENCY|qd|PERIODLY|every|ONCE|NUMBER times)")
def _left_ear(terms: Terms) -> Meaning:
    return Role.SITE, Site("in the left ear", Route.OTIC, needs_drops=True)


@rule(
    """(via|with|through|by|in|per) (a|the)? ADJ{0,2} (DEVICE{1,2} ((and|with|plus) a? DEVICE)?|FORM DEVICE?)
    | via (a|the)? COUNT | DEVICE"""
)
def _device(terms: Terms) -> Meaning:
    device = every(terms, "DEVICE", "FORM", "COUNT")[0]
    if device.text.startswith("a "):  # The table gives its wording whole.
        terms = tuple(term for term in terms if term.kind not in ("a", "the"))
    if device.kind == "FORM" and terms[0].kind == "with":
        return Role.HOW, wording(terms)
    name = wording(terms[has(terms[:1], "via", "with", "through", "by", "in", "per") :])
    article = "" if name.startswith(("a ", "an ", "the ", "your ")) else "the "
    return Role.DEVICE, (
        f"using {article}{name}",
        Route(device.value) if device.kind == "DEVICE" and device.value else None,
    )


define("VOLUME", "(atleast|about|max|upto|<EVERY>)? NUMBER (UNIT|cc|SPOON|COUNT) of?")
define(
    "GLASS",
    """(atleast|about)? (a|NUMBER (of? a)?)? ADJ? (NUMBER (UNIT|COUNT))? VESSEL
    (open NUMBER (UNIT|COUNT) close)? of?""",
)
define(
    "DRINKS",
    """(a|the|all)? (ADJ|CONDITION (?=DRINK)){0,2} DRINK
    ((or|and|slash|comma or?) (a|other|ADJ){0,2} (DRINK|FOOD)){0,4}""",
)


@rule(
    "(<VERB> (?=in|onto))? (with|in|onto|to) (<VOLUME>|<GLASS>|SOME of?)? <DRINKS> (each <END>)?", dosed=True
)
@rule("per <VOLUME> <DRINKS> | (?<=FOOD and|MEALS and) <GLASS> <DRINKS>", dosed=True)
@rule("(with|in|onto|to) (<VOLUME>|<GLASS>|SOME of?)? <DRINKS> | (with|in|onto) <GLASS> <END>")
def _with_drink(terms: Terms) -> Meaning:
    if any(term.value not in ("mL", "ounce", "liter", None) for term in every(terms, "UNIT", "COUNT")):
        raise DoubtError("is no amount of a drink", Cause.UNPLACED_WORDS)
    if terms[0].kind in ("VERB", "take", "apply"):
        return Role.HOW, wording(terms).removeprefix("to be ")
    return Role.HOW, wording(terms)


@rule("HOW (and|or|slash) a? NOUN (?= PRN|FREQUENCY|PERIODLY|DIRECTED|ONCE|NUMBER times|every|HOW)")
@rule("with (a? FOOD of)? (atleast|about) NUMBER MEASURE (of FOOD)?")
@rule("HOW | with SOME | as a? <TOPIC> (?<=NOUN) | as a? (ADJ|ROUTE)? FORM")
def _manner(terms: Terms) -> Meaning:
    return Role.HOW, wording(terms)


@rule("COMPARE NUMBER PERIOD")
def _infused_over(terms: Terms) -> Meaning:
    if terms[0].text != "over" or terms[-1].value not in ("second", "minute", "hour"):
        raise DoubtError("can be how long the doses last, or a total for that time")
    return Role.HOW, wording(terms)
