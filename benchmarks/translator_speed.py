"""The shipped translator beside google-t5/t5-small, and the time to learn a house style. Both on one thread.

T5 has not learned this task, so it is made to decode as many tokens as our label has words and marks, which
is fewer than its own subwords would need. Both search greedily, in batches of like length, and T5 gets the
better of two batch sizes. `transformers` downloads it on first use.
"""

import json
from pathlib import Path

from benchmarks.targets import Figure, Part, Target, ratio
from benchmarks.timing import RXLUCID, apart, run, timed

PEER = "google-t5/t5-small"


def a_second(count, work):
    return count / timed(work).cost.cpu


def our_rates(count, seed, rows_file):
    """It leaves each source with the length of its label in `rows_file`, for the peer."""
    from rxlucid.api import translator as api
    from rxlucid.api.sig import simplify
    from rxlucid.directions.translate.tokens import label_words, read_source

    translator = api.load()
    warm_up, pairs, fresh = (list(api.generate(count, seed=seed + offset)) for offset in range(3))

    def translate(pairs):
        return translator.translate([read_source(pair.source, pair.drug) for pair in pairs], 1)

    translate(warm_up[:8])
    greedy, labels = timed(lambda: translate(pairs))
    lengths = [len(label_words(best)) for best, *_ in labels]
    sources = [f"{pair.drug or ''}: {pair.source}" for pair in pairs]
    Path(rows_file).write_text(json.dumps(sorted(zip(lengths, sources, strict=True))))
    orders = [{"text": pair.source, "drug": pair.drug} for pair in fresh]
    return count / greedy.cpu, a_second(count, lambda: simplify(orders, model=translator))


def peer_rate(rows_file):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(PEER), AutoModelForSeq2SeqLM.from_pretrained(PEER).eval()
    rows = json.loads(Path(rows_file).read_text())

    def decode(rows, size):
        for start in range(0, len(rows), size):
            lengths, texts = zip(*rows[start : start + size], strict=True)
            steps = round(sum(lengths) / len(lengths)) + 1  # The mean, so that it never pays for padding.
            inputs = tokenizer(list(texts), return_tensors="pt", padding=True)
            with torch.inference_mode():
                output = model.generate(**inputs, min_new_tokens=steps, max_new_tokens=steps, num_beams=1)
            tokenizer.batch_decode(output, skip_special_tokens=True)

    decode(rows[:4], 4)
    return max(a_second(len(rows), lambda size=size: decode(rows, size)) for size in (32, 128))


def measure_translating(options):
    rows = options.scratch / "t5.json"
    greedy, checked = apart(our_rates, 32 if options.quick else 384, options.seed, rows, threads=1).result
    peer = apart(peer_rate, rows, threads=1, python=options.transformers).result
    return {"rate": ratio(greedy, peer, "a second", f"{checked / peer:.0f} with the checks and retries")}


def measure_learning(options):
    pairs, model = options.scratch / "formal.jsonl", options.scratch / "house"
    command = (RXLUCID, "translator")
    size = ("--pairs", 300) if options.quick else ()
    run(*command, "corpus", "-o", pairs, "--style", "formal", "--seed", options.seed, *size, threads=1)
    training = run(*command, "train", pairs, "-o", model, "--threads", 1, threads=1).cost
    scores = run(*command, "evaluate", model, pairs, "--json", "--threads", 1, threads=1, answers=True).result
    rules = scores["rule_baseline"]["bleu"]
    return {
        "minutes": Figure(training.cpu / 60),
        "bleu": Figure(scores["bleu"], f"{scores['pairs']:,} generated pairs"),
        "lead": Figure(scores["bleu"] - rules, f"the rules reach {rules:.1f}"),
    }


TRANSLATING = Part(
    "t5",
    measure_translating,
    {"rate": Target("Batch translation, over the rate of `t5-small`", "at least", 5)},
    needs=("transformers",),
)
LEARNING = Part(
    "house-style",
    measure_learning,
    {
        "minutes": Target("Minutes to learn a new house style, on one core", "at most", 15),
        "bleu": Target("Its BLEU then, on unseen templates", "at least", 90),
        "lead": Target("Its lead over the rule baseline", "at least", 20),
    },
)
