"""The engines that put a translator behind the grammar. PyTorch is imported only when it has work."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

from rxlucid.core.errors import InputError
from rxlucid.directions.dosage import Cause
from rxlucid.directions.engine import Result
from rxlucid.directions.orders import Order

if TYPE_CHECKING:
    from rxlucid.directions.translate.translator import Translator

ENGINES = ("rules", "auto", "model")
ORDERS_AT_ONCE = 4096

Model: TypeAlias = "Translator | PathLike[str] | str | None"
Answered = tuple[Order, Result]
Stage = Callable[[Iterable[Answered]], Iterator[Answered]]


@cache
def _shipped() -> "Translator":
    from rxlucid.directions.translate import SHIPPED_MODEL

    return loaded(SHIPPED_MODEL)


def loaded(model: "Translator | PathLike[str] | str") -> "Translator":
    from rxlucid.directions.translate.translator import Translator, load_translator

    return model if isinstance(model, Translator) else load_translator(model)


def chosen_engine(engine: str | None, model: Model) -> tuple[str, "Translator | None"]:
    """The engine's name, and the user's own translator, loaded at once so that a wrong path is noticed."""
    name = engine.strip().lower() if engine else "rules" if model is None else "model"
    if name not in ENGINES:
        raise InputError(f"the engine {engine!r:.40} is not known", fix="Use rules, auto or model.")
    if name == "rules" and model is not None:
        raise InputError("the rules engine uses no model", fix="Use the auto or model engine.")
    return name, None if model is None else loaded(model)


def engine_stage(engine: str | None, model: Model, completed: Callable[[Order], Order]) -> Stage:
    """What the engine makes of the grammar's results. `completed` gives an order with its gaps filled."""
    name, own = chosen_engine(engine, model)
    if name == "rules":
        return iter
    from rxlucid.directions.translate.pipeline import Job, run_pipeline

    def job(order: Order, result: Result) -> Job:
        if any(problem.cause is Cause.BAD_ROW for problem in result.problems):
            return Job(result)
        known = completed(order)
        return Job(result, known.drug, known.locale, known.weight, isinstance(order.text, str))

    def stage(answered: Iterable[Answered]) -> Iterator[Answered]:
        rest = iter(answered)
        while chunk := list(islice(rest, ORDERS_AT_ONCE)):
            jobs = [job(*one) for one in chunk]
            results = run_pipeline(jobs, lambda: own or _shipped(), labels=name == "model")
            yield from zip((order for order, _ in chunk), results, strict=True)

    return stage
