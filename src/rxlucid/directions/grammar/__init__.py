"""The grammar: patterns over kinds of term, each with a function that says what a match means."""

from importlib import import_module

from rxlucid.directions.grammar.matcher import Phrase, Role, parse

__all__ = ["Phrase", "Role", "parse"]

# Importing a module adds its rules. Of two matches as long the earlier rule wins, so prose comes last.
for _module in (
    "scales",
    "amounts",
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
