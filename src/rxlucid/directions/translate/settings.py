"""What a translator is trained with, and the card that is saved beside its weights."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rxlucid.core.errors import InputError

MOST_BEAM = 16
GENERAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Literal["lstm", "transformer"] = "lstm"
    embeddings: Literal["random", "general", "domain"] = "domain"
    vectors: str | None = None  # A vectors file, or for general embeddings a model on the Hugging Face hub.
    width: int = Field(128, ge=16, le=1024, multiple_of=8)
    layers: int = Field(2, ge=2, le=8)
    dropout: float = Field(0.1, ge=0, lt=1)
    epochs: int = Field(10, ge=1, le=1000)
    batch_size: int = Field(64, ge=1, le=4096)
    ensemble: int = Field(1, ge=1, le=16)
    seed: int = Field(0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _vectors_are_used(self) -> "Settings":
        if self.vectors and self.embeddings == "random":
            raise ValueError("random embeddings take no vectors")
        return self


def settings_from(**given: Any) -> Settings:
    """Options left as None keep their defaults."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]).replace("_", " ") if problem["loc"] else "the options"
        raise InputError(f"{name}: {problem['msg'].removeprefix('Value error, ')}") from None


def check_beam(size: int) -> None:
    if not 1 <= size <= MOST_BEAM:
        raise InputError(f"a beam of {size} cannot be used", fix=f"Give 1 to {MOST_BEAM}.")


class Training(BaseModel):
    data: str  # A digest of all the pairs.
    generated: bool
    train_pairs: int
    valid_pairs: int
    test_pairs: int
    too_long: int
    epochs: int
    best_epoch: int
    parameters: int
    train_seconds: float
    valid_loss: float
    valid_bleu: float
    valid_exact: float
