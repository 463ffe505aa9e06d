"""The grammar: patterns over kinds of term, each with a function that says what a match means."""

from importlib import import_module

from rxlucid.directions.grammar.matcher import Phrase, Role, match_rules
from rxlucid.directions.grammar.sentences import ends_plainly, keep_sentences
from rxlucid.directions.lexicon import Terms

__all__ = ["Phrase", "Role", "parse"]

# Importing a module adds its rules. Of two matches as long the earlier rule wins, so prose comes last.
for _module in (
    "scales",
    "amounts",
    "strengths",
    "moments",
    "timing",
    "lengths",
    "places",
    "limits",
    "clauses",
    "remarks",
    "pharmacy",
):
    import_module(f"{__name__}.{_module}")


def parse(terms: Terms, codes: str, locale: str) -> list[Phrase]:
    phrases, is_plain = match_rules(terms, codes, locale)
    return phrases if is_plain or ends_plainly(phrases) else keep_sentences(phrases, locale)
