"""The shipped translator beside google-t5/t5-small, on the same directions and threads.

    python benchmarks/translator_speed.py [--directions N] [--threads N]

It needs `transformers`, and downloads t5-small. T5 has not learned this task, so it is made to decode as many
tokens as our label has words and marks, which is fewer than its own subwords would need. Both search
greedily, in batches of like length, and T5 gets the better of two batch sizes. Times are CPU seconds.
"""

import argparse
import time

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from rxlucid.api import translator as api
from rxlucid.directions.engine import read_direction
from rxlucid.directions.translate.pipeline import Job, run_pipeline
from rxlucid.directions.translate.tokens import label_words, read_source

PEER = "google-t5/t5-small"


def a_second(count, work):
    started = time.process_time()
    work()
    return count / (time.process_time() - started)


def peer_speed(pairs, lengths, batch_sizes):
    tokenizer, model = AutoTokenizer.from_pretrained(PEER), AutoModelForSeq2SeqLM.from_pretrained(PEER).eval()
    rows = sorted(zip(lengths, (f"{pair.drug or ''}: {pair.source}" for pair in pairs), strict=True))

    def decode(rows, size):
        for start in range(0, len(rows), size):
            lengths, texts = zip(*rows[start : start + size], strict=True)
            steps = round(sum(lengths) / len(lengths)) + 1  # The mean, so that it never pays for padding.
            inputs = tokenizer(list(texts), return_tensors="pt", padding=True)
            with torch.inference_mode():
                output = model.generate(**inputs, min_new_tokens=steps, max_new_tokens=steps, num_beams=1)
            tokenizer.batch_decode(output, skip_special_tokens=True)

    decode(rows[:4], 4)
    return max(a_second(len(rows), lambda size=size: decode(rows, size)) for size in batch_sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--directions", type=int, default=512)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    count, translator = options.directions, api.load()
    warm_up, *others = (list(api.generate(count, seed=seed)) for seed in (101, 102, 103))
    pairs, fresh = others

    def translate(pairs, beam=1):
        return translator.translate([read_source(pair.source, pair.drug) for pair in pairs], beam)

    def whole_pipeline():
        jobs = [Job(read_direction(pair.source, drug=pair.drug), pair.drug) for pair in fresh]
        run_pipeline(jobs, lambda: translator)

    translate(warm_up[:8])
    speeds = {
        "rxlucid, greedy": a_second(count, lambda: translate(pairs)),
        "rxlucid, beam of 5": a_second(count, lambda: translate(pairs, 5)),
        "rxlucid, with both checks and retries": a_second(count, whole_pipeline),
    }
    lengths = [len(label_words(labels[0])) for labels in translate(pairs)]
    speeds[f"{PEER}, greedy"] = peer = peer_speed(pairs, lengths, (32, 128))
    print(
        f"{count} generated directions, {sum(lengths) / count:.1f} tokens a label, {options.threads} threads"
    )
    for name, speed in speeds.items():
        print(f"{name:40} {speed:8,.0f} directions a second {speed / peer:6.1f}x")


if __name__ == "__main__":
    main()
