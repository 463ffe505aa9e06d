import json


def test_from_a_corpus_to_scores(cli, tmp_path):
    pairs, model = tmp_path / "pairs.csv", tmp_path / "house"
    assert cli("translator", "corpus", "-o", pairs, "--pairs", 150, "--style", "retail").returncode == 0
    trained = cli(
        "translator", "train", pairs, "-o", model, "--width", 16, "--epochs", 1, "--threads", 1, "--json"
    )
    assert "epoch 1 of" in trained.stderr
    summary = json.loads(trained.stdout)
    figures = json.loads(
        cli("translator", "evaluate", model, pairs, "--beam", 1, "--threads", 1, "--json").stdout
    )
    assert (figures["split"], figures["pairs"], figures["generated"]) == ("test", summary["test_pairs"], True)
    assert figures["accepted"] < 0.1  # One epoch teaches nothing, and the checks notice.


def test_bad_input_gives_one_message(cli, tmp_path):
    done = cli("translator", "corpus", "-o", tmp_path / "pairs.jsonl", "--style", "fancy")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "plain, formal, retail" in done.stderr
    assert not list(tmp_path.iterdir())
