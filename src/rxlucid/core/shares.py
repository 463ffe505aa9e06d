"""One process's share of a job that several do together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson


@dataclass(frozen=True)
class Share:
    """By default, the whole job."""

    rank: int = 0
    count: int = 1
    # Every process calls it at the same point, and gets what each of them gave, by rank.
    gather: Callable[[bytes], list[bytes]] = lambda own: [own]
    # For items that may lie in blocks or in a cycle, as by split: `owns` then says which are whose.
    scattered: bool = False

    def owns(self, places: Any) -> Any:
        """Of a place from 0, or an array of them. Steps of the golden ratio spread any pattern evenly."""
        return (places * 0x9E3779B1 % 2**32 * self.count >> 32) == self.rank

    def gather_json(self, own: Any) -> list[Any]:
        return [own] if self.count == 1 else [orjson.loads(text) for text in self.gather(orjson.dumps(own))]


ALONE = Share()
