"""Every feature, with the way to call it through each interface that it has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import rxlucid


class Job(NamedTuple):
    count: int
    seed: int
    input: Path
    output: Path  # Nothing is there yet.
    model: Path


@dataclass(frozen=True)
class Feature:
    name: str
    unit: str
    usual: int
    input: str | None = None  # A key of generators.GENERATORS.
    command: str | None = None  # The words after `rxlucid`, with the fields of a Job in braces.
    python: Callable[[Job], Any] | None = None
    route: str | None = None  # It takes a line of the input. Under /v1, many lines go as batches.
    batch: int = 1000
    least: int = 1  # What cannot work on one item starts from this many.

    def sizes(self, quick):
        if quick:
            return sorted({self.least, max(self.least, self.usual // 50)})
        return [self.least, self.usual, 10 * self.usual] if self.usual > 1 else [1]


def _api(name):
    return import_module(f"rxlucid.api.{name}")


@cache
def _recommender(model):
    return rxlucid.load(model)


def _importing(format, usual=5000):
    return Feature(
        f"import {format}",
        "patients",
        usual,
        format,
        f"import {format} {{input}} -o {{output}}.jsonl",
        lambda job: rxlucid.import_cohort(format, job.input, f"{job.output}.jsonl"),
    )


def _by_rules(*about):
    command = "sig --file {input} --json"
    return Feature(*about, command, lambda job: rxlucid.simplify(job.input), "/v1/sig", batch=20_000)


def _corpus(job):
    translator = _api("translator")
    translator.write_pairs(f"{job.output}.jsonl", translator.generate(job.count, seed=job.seed))


def _add_pairs(job):
    _api("knowledge").add("pairs", job.input, name="site")


PATIENTS, PAIRS = "patients.jsonl", "pairs.jsonl"
FEATURES = (
    Feature(
        "simulate",
        "patients",
        5000,
        command="simulate --patients {count} --seed {seed} -o {output}.jsonl",
        python=lambda job: rxlucid.write_cohort(
            rxlucid.simulate(job.count, seed=job.seed), f"{job.output}.jsonl"
        ),
    ),
    *map(_importing, ("table", "mimic3", "mimic4", "omop", "meds")),
    _importing("fhir", 500),
    Feature(
        "describe", "patients", 5000, PATIENTS, "describe {input}", lambda job: rxlucid.describe(job.input)
    ),
    Feature(
        "export meds",
        "patients",
        5000,
        PATIENTS,
        command="export meds {input} -o {output}",
        python=lambda job: rxlucid.export_meds(job.input, job.output),
    ),
    Feature(
        "train",
        "patients",
        5000,
        PATIENTS,
        command="train {input} -o {output}",
        python=lambda job: rxlucid.train(job.input, job.output),
        least=60,
    ),
    Feature(
        "evaluate",
        "patients",
        5000,
        PATIENTS,
        command="evaluate {model} {input}",
        python=lambda job: rxlucid.evaluate(_recommender(job.model), job.input),
    ),
    Feature(
        "recommend",
        "patients",
        5000,
        "today.jsonl",
        command="recommend {model} {input} --json",
        python=lambda job: _recommender(job.model).recommend(job.input),
        route="/v1/recommend",
    ),
    Feature(
        "compare (2 models, 1 seed)",
        "patients",
        1000,
        PATIENTS,
        command="compare {input} -o {output} --models lucid,repeat --seeds 1",
        python=lambda job: rxlucid.compare(job.input, job.output, models=["lucid", "repeat"], seeds=1),
        least=60,
    ),
    Feature(
        "check",
        "lists of ten",
        1000,
        "lists.jsonl",
        command="check --file {input} --json",
        python=lambda job: list(_api("check").check_file(job.input)),
        route="/v1/check",
    ),
    Feature(
        "knowledge add",
        "pairs",
        10_000,
        "interactions.csv",
        command="knowledge add pairs {input} --name site",
        python=_add_pairs,
    ),
    _by_rules("sig", "directions", 3000, "orders.jsonl"),
    _by_rules("sig --verify", "labels", 1000, "typed.jsonl"),
    Feature(
        "sig --engine model",
        "directions",
        500,
        "orders.jsonl",
        command="sig --file {input} --engine model --json",
        python=lambda job: rxlucid.simplify(job.input, engine="model"),
    ),
    Feature(
        "translator corpus",
        "pairs",
        1000,
        command="translator corpus --pairs {count} --seed {seed} -o {output}.jsonl",
        python=_corpus,
    ),
    Feature(
        "translator train (1 epoch)",
        "pairs",
        500,
        PAIRS,
        command="translator train {input} -o {output} --epochs 1",
        python=lambda job: _api("translator").train(job.input, job.output, epochs=1),
        least=100,
    ),
    Feature(
        "translator evaluate",
        "pairs",
        100,
        PAIRS,
        command="translator evaluate shipped {input} --split all",
        python=lambda job: _api("translator").evaluate(None, job.input, split="all"),
    ),
    Feature(
        "translator compare (1 model, 1 epoch)",
        "pairs",
        200,
        PAIRS,
        command="translator compare {input} -o {output} "
        "--models lstm --embeddings domain --seeds 1 --epochs 1",
        python=lambda job: _api("translator").compare(
            job.input, job.output, models=["lstm"], embeddings=["domain"], seeds=1, epochs=1
        ),
        least=100,
    ),
    Feature("order-sign", "calls", 100, "order-sign.jsonl", route="/cds-services/order-sign"),
    Feature("patient-view", "calls", 10, "patient-view.jsonl", route="/cds-services/patient-view"),
    Feature("demo", "run", 1, command="demo -o {output}", python=lambda job: _api("demo").demo(job.output)),
)
