import pandas as pd
import polars as pl
import pytest

from rxlucid.core.errors import InputError
from rxlucid.directions.translate.pairs import Pair, divide, read_pairs, split_digest, write_pairs


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.jsonl", "p.jsonl.gz"])
def test_pairs_survive_each_format(tmp_path, pairs, name):
    write_pairs(tmp_path / name, pairs[:50])
    assert read_pairs(tmp_path / name) == pairs[:50]


def test_a_table_as_a_pharmacy_saves_it(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("March report\n\nDrug Name;SIG;Label\nLasix;1 qd;Take 1, daily\n;;\n;2 qd;\n")
    with pytest.warns(UserWarning, match="empty source or target: 1"):
        assert read_pairs(path) == [Pair("1 qd", "Take 1, daily", "Lasix")]


def test_frames_records_and_tuples_give_the_same_pairs():
    records = [{"Sent": "1 qd", "Typed": "Take 1 daily", "drug": None}]
    for given in (records, pd.DataFrame(records), pl.DataFrame(records), [("1 qd", "Take 1 daily")]):
        assert read_pairs(given, {"source": "sent"}) == [Pair("1 qd", "Take 1 daily")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "sig,other\n1 qd,x\n", "--target-column"),
        ("p.csv", "source,target\n1 qd,Take 1, daily\n2 qd,Take 2\n", "line 2: has more cells"),
        ("p.csv", "source,target,split\n1 qd,Take 1,holdout\n", "line 2: the split 'holdout'"),
        ("p.csv", "source,target\n", "holds no pairs"),
        ("p.jsonl", '{"source": "a", "target": "b"}\n{oops\n', "line 2: is not JSON"),
        ("p.jsonl", '{"source": 1, "target": "b"}\n', "line 1: the source is not text"),
        ("p.jsonl", '{"source": "a"}\n', "has no 'target'"),
        ("p.pdf", "", "Give .csv"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_pairs(tmp_path / name)


def test_a_named_drug_column_has_to_exist():
    with pytest.raises(InputError, match="--drug-column"):
        read_pairs([{"source": "1 qd", "target": "Take 1 daily"}], {"drug": "item"})


def test_copies_of_a_source_share_a_split_whatever_the_file_says():
    pairs = [Pair(f"{n} tab po bid", "a") for n in range(200)]
    pairs += [Pair(f"{n}TAB  PO, BID.", "b", "Lasix") for n in range(200)]
    pairs += [Pair("1 qd", "a", split="test"), Pair("1 QD", "b", split="train")]
    splits = divide(pairs)
    for members in splits.values():
        targets = [pair.target for pair in members]
        assert targets.count("a") == targets.count("b") > 0
    assert split_digest(splits, "us") == split_digest(divide(pairs[:400][::-1] + pairs[400:]), "us")
