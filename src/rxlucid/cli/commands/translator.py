"""`rxlucid translator`: learn a pharmacy's own wording from its pairs."""

from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.model_options import (
    CompileFlag,
    MixedPrecisionFlag,
    ThreadsOption,
    limit_threads,
    training_progress,
)
from rxlucid.cli.output import JsonFlag, note, print_json

commands = typer.Typer(
    no_args_is_help=True,
    help="Learn a pharmacy's own wording from its pairs of directions.\n\n"
    "Example: rxlucid translator train pairs.csv -o house",
)


def _column(holds: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="NAME", help=f"The column of {holds}.")  # type: ignore[no-any-return]


Pairs = Annotated[str, typer.Argument(metavar="PAIRS", help=".csv, .xlsx or .jsonl with source and target.")]
SourceColumn = Annotated[str | None, _column("what the prescriber sent")]
TargetColumn = Annotated[str | None, _column("what the pharmacy typed")]
DrugColumn = Annotated[str | None, _column("drug names and strengths")]
Locale = Annotated[str, typer.Option(help="us or uk: how od, qd and 5/7 are read.")]
Width = Annotated[int, typer.Option(help="Of embeddings and hidden states; a multiple of 8.")]
Layers = Annotated[int, typer.Option(help="In the encoder, and in the decoder.")]
Dropout = Annotated[float, typer.Option(help="On the encoder's and the decoder's output.")]
Epochs = Annotated[int, typer.Option(help="Passes over the training pairs.")]
BatchSize = Annotated[int, typer.Option(help="Pairs a step.")]
Beam = Annotated[int, typer.Option(help="Labels kept in the search; 1 is greedy.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Device = Annotated[str, typer.Option(help="cpu, cuda, cuda:1 ...")]


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="translator")


@commands.command()
def corpus(
    output: Annotated[str, typer.Option("--output", "-o", metavar="PAIRS", help=".jsonl, .csv or .xlsx.")],
    pairs: Annotated[int, typer.Option(help="How many.")] = 40_000,
    style: Annotated[str, typer.Option(help="plain (rxlucid's own), formal or retail.")] = "plain",
    typos: Annotated[float, typer.Option(help="The share of sources given a typing slip.")] = 0.05,
    split: Annotated[bool, typer.Option(help="Name each pair's split, by its template.")] = True,
    seed: Seed = 0,
) -> None:
    """Generate noisy directions with their labels in a house style.

    Example: rxlucid translator corpus -o pairs.jsonl --style formal
    """
    from rxlucid.directions.translate.corpus import generate
    from rxlucid.directions.translate.pairs import write_pairs

    write_pairs(output, generate(pairs, style, seed, typos, split))
    note(f"Wrote {pairs:,} generated pairs in the {style} style.")


@commands.command()
def train(
    pairs: Pairs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="lstm or transformer.")] = "lstm",
    embeddings: Annotated[
        str, typer.Option(help="domain (learned from PAIRS), random, or general (downloads a model).")
    ] = "domain",
    vectors: Annotated[
        str | None, typer.Option(help="A vectors file; for general embeddings also a Hugging Face model.")
    ] = None,
    ensemble: Annotated[int, typer.Option(help="Networks to train, which then vote on each word.")] = 1,
    normalise: Annotated[
        bool | None,
        typer.Option(help="Spell out shorthand and use digits in the output; by default, if your labels do."),
    ] = None,
    source_column: SourceColumn = None,
    target_column: TargetColumn = None,
    drug_column: DrugColumn = None,
    locale: Locale = "us",
    width: Width = 128,
    layers: Layers = 2,
    dropout: Dropout = 0.1,
    epochs: Epochs = 10,
    batch_size: BatchSize = 64,
    threads: ThreadsOption = None,
    seed: Seed = 0,
    device: Device = "cpu",
    mixed_precision: MixedPrecisionFlag = False,
    compiled: CompileFlag = False,
    json: JsonFlag = False,
) -> None:
    """Train a translator. After a kill, the same command goes on where it was.

    Example: rxlucid translator train pairs.csv -o house
    """
    limit_threads(threads)
    from rxlucid.api import translator

    with training_progress() as watch:
        card = translator.train(
            pairs,
            output,
            columns={"source": source_column, "target": target_column, "drug": drug_column},
            locale=locale,
            normalise=normalise,
            device=device,
            threads=threads,
            mixed_precision=mixed_precision,
            compiled=compiled,
            watch=watch,
            model=model,
            embeddings=embeddings,
            vectors=vectors,
            ensemble=ensemble,
            width=width,
            layers=layers,
            dropout=dropout,
            epochs=epochs,
            batch_size=batch_size,
            seed=seed,
        ).card
    summary = card.training
    assert summary
    if summary.too_long:
        note(f"Pairs left out as too long: {summary.too_long:,}.")
    if json:
        print_json([summary.model_dump() | {"normalise": card.normalise}])
        return
    print(
        f"Trained {model} on {summary.train_pairs:,} {'generated ' * summary.generated}pairs in "
        f"{summary.train_seconds:.0f} s, with normalisation {'on' if card.normalise else 'off'}.\n"
        f"On validation pairs: BLEU {summary.valid_bleu:.1f}, exact match {summary.valid_exact:.1%}.\n"
        f"Saved in {output}; {summary.test_pairs:,} test pairs are kept for `rxlucid translator evaluate`."
    )


@commands.command()
def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A translator's folder, or `shipped`.")],
    pairs: Pairs,
    split: Annotated[
        str | None, typer.Option(help="train, valid, test or all; test for the model's own pairs.")
    ] = None,
    beam: Beam = 5,
    sample: Annotated[
        int | None, typer.Option(help="Write so many outputs to a sheet, to grade Correct, Missing or Wrong.")
    ] = None,
    sheet: Annotated[Path, typer.Option(metavar="FILE", help="For --sample: .xlsx or .csv.")] = Path(
        "grading.xlsx"
    ),
    source_column: SourceColumn = None,
    target_column: TargetColumn = None,
    drug_column: DrugColumn = None,
    threads: ThreadsOption = None,
    seed: Seed = 0,
    json: JsonFlag = False,
) -> None:
    """Score a translator against a pharmacy's labels, beside the rule baseline.

    Example: rxlucid translator evaluate house pairs.csv --sample 300
    """
    limit_threads(threads)
    from rxlucid.api import translator
    from rxlucid.directions.translate.tables import evaluation_text

    figures = translator.evaluate(
        None if model == "shipped" and not Path(model).exists() else model,
        pairs,
        columns={"source": source_column, "target": target_column, "drug": drug_column},
        split=split,
        beam=beam,
        sample=sample,
        sheet=sheet,
        seed=seed,
    )
    if sample:
        note(f"Wrote {min(sample, figures.pairs):,} outputs to grade in {sheet}.")
    if json:
        print_json([figures])
    else:
        print(evaluation_text(figures))


@commands.command()
def compare(
    pairs: Pairs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the tables and models.")],
    models: Annotated[str, typer.Option(metavar="A,B")] = "lstm,transformer",
    embeddings: Annotated[
        str, typer.Option(metavar="A,B", help="Add general to download a pretrained model.")
    ] = "random,domain",
    general_vectors: Annotated[
        str | None, typer.Option(help="A vectors file or a Hugging Face model.")
    ] = None,
    domain_vectors: Annotated[str | None, typer.Option(help="A clinical vectors file.")] = None,
    seeds: Annotated[int, typer.Option(help="Trainings of each system.")] = 3,
    beam: Beam = 5,
    source_column: SourceColumn = None,
    target_column: TargetColumn = None,
    drug_column: DrugColumn = None,
    locale: Locale = "us",
    width: Width = 128,
    layers: Layers = 2,
    dropout: Dropout = 0.1,
    epochs: Epochs = 10,
    batch_size: BatchSize = 64,
    threads: ThreadsOption = None,
    device: Device = "cpu",
    json: JsonFlag = False,
) -> None:
    """Run the PharmMT paper's experiments on your pairs. Run again, it keeps the models that it finished.

    Example: rxlucid translator compare pairs.csv -o study --embeddings random,general,domain
    """
    limit_threads(threads)
    from rxlucid.api import translator
    from rxlucid.directions.translate.tables import study_text

    study = translator.compare(
        pairs,
        output,
        models=models.replace(",", " ").split(),
        embeddings=embeddings.replace(",", " ").split(),
        general_vectors=general_vectors,
        domain_vectors=domain_vectors,
        seeds=seeds,
        beam=beam,
        columns={"source": source_column, "target": target_column, "drug": drug_column},
        locale=locale,
        device=device,
        threads=threads,
        tell=note,
        width=width,
        layers=layers,
        dropout=dropout,
        epochs=epochs,
        batch_size=batch_size,
    )
    if json:
        print_json([vars(study) | {"settings": study.settings.model_dump()}])
    else:
        print(study_text(study))
