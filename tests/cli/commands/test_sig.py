import csv
import gzip
import json

import polars as pl
import pytest

ORDERS = """Pharmacy export
id,Sig,Drug,Qty,Typed label,status
007,"1 tab po bid, max 2/day",lisinopril 10 mg tablet,60,Take 1 tablet by mouth daily,new
008,=1 tab qxd,,,,new
009,1 tab q4h prn, max 4/day,,,,
"""


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_one_direction(cli):
    source = "1-2 tabs po q4-6h prn pain, max 8/day"
    (result,) = lines(cli("sig", source, "--json"))
    step = result["steps"][0]
    assert (result["source"], result["status"], result["engine"], result["problems"]) == (
        source,
        "ok",
        "rules",
        [],
    )
    assert (step["dose"], step["per_day"]) == ({"min": 1, "max": 2, "unit": "tablet"}, {"min": 4, "max": 6})
    assert (step["sequence"], step["days"], step["route"], step["as_needed"]) == (1, None, "oral", True)
    assert result["max_per_day"] == {"value": 8, "unit": "tablet"}
    assert cli("sig", source).stdout == result["text"] + "\n"


def test_supply_schedule_and_verify_in_words(cli):
    done = cli(
        "sig", "1 tab qhs", "--quantity", 30, "--schedule", "--verify", "2 tabs at bedtime", "--strict"
    )
    assert done.returncode == 1
    assert "Days' supply: 30" in done.stdout and "bedtime 1 tablet" in done.stdout
    assert "dose: the source has 1 tablet; the label has 2 tablets" in done.stdout


def test_review_is_no_failure_and_prints_no_control_codes(cli):
    done = cli("sig", "1 tab \x1b[2J daily")
    assert done.returncode == 0 and done.stdout.startswith("REVIEW") and "\x1b" not in done.stdout


def test_every_line_gets_a_line(cli, tmp_path):
    content = b'{"text": "1 od", "locale": "uk", "id": 7}\n\n{"text": "1 tab\n\xff\n{"text": "1 od"}\n'
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(content))
    done = cli("sig", "--file", tmp_path / "a.jsonl.gz", "--json")
    assert [one["status"] for one in lines(done)] == ["ok", *["review"] * 4]
    assert lines(done)[0]["input"] == {"locale": "uk", "id": 7}
    assert done.stderr == "1 ok, 4 review (2 bad_row, 1 empty, 1 ambiguous)\n"


def test_fhir_out_and_in_again(cli):
    (out,) = lines(cli("sig", "--file", "-", "--fhir", stdin="1 tab po bid\n"))
    assert out["status"] == "ok"
    assert cli("sig", "-", stdin=json.dumps(out)).stdout == "Take 1 tablet by mouth 2 times a day.\n"


def test_a_table_keeps_its_columns(cli, tmp_path):
    (tmp_path / "in.csv").write_text(ORDERS)
    for name in ("out.csv", "out.xlsx"):
        done = cli(
            "sig", "--file", tmp_path / "in.csv", "--typed-column", "typed label", "-o", tmp_path / name
        )
        assert done.returncode == 0, done.stderr
    good, unknown, spilled = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (good["id"], good["status"], good["sig_status"], good["days_supply"]) == ("007", "new", "ok", "30")
    assert good["verification"] == "different"
    assert (unknown["Sig"], unknown["label"]) == ("'=1 tab qxd", "")
    assert spilled["sig_status"] == "review" and "more cells than the header" in spilled["problems"]
    assert pl.read_excel(tmp_path / "out.xlsx")["id"].to_list() == ["007", "008", "009"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give one direction, in quotes, or files"),
        (["--file", "absent.txt"], "cannot be read"),
        (["--file", "in.csv", "--column", "how"], "line 2: there is no column 'how'"),
        (["--file", "in.csv", "-o", "out.pdf"], "cannot hold this output"),
        (["--file", "in.csv", "-o", "in.csv"], "is also the input"),
        (["1 bd", "--locale", "fr"], "Use us or uk"),
    ],
)
def test_bad_input(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(ORDERS)
    done = cli("sig", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
