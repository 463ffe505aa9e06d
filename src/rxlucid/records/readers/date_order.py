"""Whether 03/04/2024 is day-first or month-first, in a file that is read a part at a time."""

from collections.abc import Callable
from typing import get_args

import polars as pl

from rxlucid.core.dates import DateError, DateOrder, parse_dates, plain_dates
from rxlucid.core.shares import Share

_YEAR_LAST = r"^\D*\d\d?\D+\d\d?\D+\d{4}"  # Also after a weekday, and with 3rd for 3.


class DateWitnesses:
    """The few dates of a file that settle its order, or show that nothing does."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[int, str]] = {}  # By what each shows: its line and its text.
        self._texts = pl.Series(dtype=pl.String)

    def read(self, texts: pl.Series, line_of: Callable[[int], int]) -> pl.Series:
        """The dates, or the texts again if the rest of the file has a say in them."""

        def note(shows: str, position: int) -> None:
            self._found.setdefault(shows, (line_of(position), texts[position]))

        if (plain := plain_dates(texts)) is not None:
            return plain
        if not texts.str.contains(_YEAR_LAST).any():
            return parse_dates(texts)
        readings, errors = [], []
        for order in get_args(DateOrder):
            try:
                readings.append(parse_dates(texts, order))
            except DateError as error:
                errors.append(error)
                note(f"not {order}", error.position)
        if not readings:
            return parse_dates(texts)  # It raises, and can tell a mixed order from a broken date.
        if not errors and (position := readings[0].ne_missing(readings[1]).index_of(True)) is not None:
            note("either", position)
        return texts

    def settle(self, share: Share, error_at: Callable[[int, DateError], Exception]) -> None:
        """Raises if the whole file leaves the order open, or mixes the two."""
        found = sorted(tuple(one) for some in share.gather_json([*self._found.values()]) for one in some)
        if found:
            self._texts = pl.Series([text for _, text in found])
            try:
                parse_dates(self._texts)
            except DateError as error:
                raise error_at(found[error.position][0], error) from None

    def finish(self, texts: pl.Series) -> pl.Series:
        """The dates of texts that `read` gave back."""
        return parse_dates(pl.concat([texts, self._texts]))[: len(texts)]
