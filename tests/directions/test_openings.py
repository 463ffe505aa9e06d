import random

from rxlucid.directions.grammar.matcher import RULES, first_state
from rxlucid.directions.scanner import scan
from tests.directions.examples import READ, STOPPED


def examples():
    """The kinds of each example's terms, and of the examples cut and joined anew."""
    chance = random.Random(0)
    whole = [scan(source, locale)[1] for locale, source, *_ in READ + STOPPED]
    cut = [codes[chance.randrange(len(codes) + 1) :] for codes in whole]
    return whole + [codes[: chance.randrange(len(codes) + 1)] + chance.choice(cut) for codes in whole]


def test_every_rule_that_matches_is_offered_and_few_others():
    usable = [(number, one) for number, one in enumerate(RULES) if one.dosed is not False and not one.locale]
    offered = places = 0
    for codes in examples():
        for place in range(len(codes)):
            state = first_state(True, "us")
            for code in codes[place : place + 3].ljust(3):
                state = state[code]
            matching = {number for number, one in usable if (found := one.match(codes, place)) and found[0]}
            assert matching <= set(state.numbers)
            offered, places = offered + len(state.numbers), places + 1
    assert offered < 8 * places
