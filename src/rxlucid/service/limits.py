"""What one request may bring. Each limit is well above a real chart, list or order file."""

from collections.abc import Iterable
from math import comb

from rxlucid.service.messages import RefusalError

BODY_BYTES = 16 * 2**20
BODY_SECONDS = 30
PATIENTS = 1000  # In a batch or an upload; also the lists in a batch of checks.
DIRECTIONS = 20_000
VISITS = 2000  # Of one patient.
DRUG_PAIRS = 1_000_000  # To screen in one request.
UNPACKED_BYTES = 128 * 2**20  # Of a workbook.
SHEET_CELLS = 5_000_000


def at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise RefusalError(413, f"there are over {limit:,} {what}. Send fewer, or use the command line.")


def limit_pairs(list_lengths: Iterable[int], further: int = 0) -> None:
    """Count the pairs within each list, and `further` ones, such as those between two lists."""
    pairs = further + sum(comb(length, 2) for length in list_lengths)
    at_most(DRUG_PAIRS, pairs, "pairs of drugs to screen")
