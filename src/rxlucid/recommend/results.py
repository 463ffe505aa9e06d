"""What `recommend` returns. The fields are the keys of its JSON."""

from dataclasses import dataclass
from typing import Literal

import orjson

from rxlucid.drugs.alerts import Alert, Unchecked

_PHRASES = {"medication": "Took {}", "cooccurrence": "Pairing with {}", "interaction": "Interaction with {}"}


@dataclass
class Reason:
    source: str
    code: str | None  # Null for PREMIER's two graph scores, which belong to no one code.
    name: str
    visit: int | None  # Counted from 0, in time order.
    contribution: float  # To the logit.
    share: float  # Of the positive evidence.

    @property
    def phrase(self) -> str:
        """The name, with the part that an earlier drug plays."""
        return _PHRASES.get(self.source, "{}").format(self.name) if self.code else self.name


@dataclass
class Medication:
    code: str
    name: str
    probability: float
    logit: float
    baseline: float | None  # Null, with no sources or reasons, from a model that cannot explain itself.
    already_ordered: bool
    sources: dict[str, float]
    reasons: list[Reason]


@dataclass
class Withheld:
    code: str
    name: str
    probability: float
    why: str


@dataclass
class Recommendation:
    patient_id: str
    status: Literal["ok", "insufficient_data"]
    medications: list[Medication]
    withheld: list[Withheld]
    alerts: list[Alert]
    unchecked: list[Unchecked]
    unknown_codes: list[str]
    explained: bool  # Whether this kind of model gives reasons.

    def to_json(self) -> bytes:
        """What `recommend --json` prints for this patient."""
        fields = vars(self) | {"alerts": Alert.serialised(self.alerts)} if self.alerts else self
        return orjson.dumps(fields)

    @property
    def needs_attention(self) -> bool:
        """What `--strict` exits with 1 for: a finding, or something that was not checked."""
        return bool(self.status != "ok" or self.withheld or self.alerts or self.unchecked)


class JsonLines(bytes):
    """What `recommend --json` prints for some patients."""

    needs_attention: bool  # Whether any of them does.

    @classmethod
    def of(cls, answers: list[Recommendation]) -> "JsonLines":
        lines = cls(b"\n".join([*map(orjson.dumps, answers), b""]))
        lines.needs_attention = any(one.needs_attention for one in answers)
        return lines
