"""Each limit on a file, at its value and one past it, under caps on memory and processor time."""

import gzip
import json
import zipfile
from dataclasses import replace
from functools import cache

import pytest
import xlsxwriter

from rxlucid.api.sig_files import COLUMNS
from tests.faults.processes import Fault, run

MB = 2**20
CAPS = Fault(memory_mb=1500, seconds=30)
IMPORT = "import table {} -o out.jsonl"
FHIR = "import fhir {} -o out.jsonl"
ENCOUNTER = {"resourceType": "Encounter", "subject": {"reference": "Patient/p"}}


def patient(**parts):
    return json.dumps({"patient_id": "p", "visits": [{"diagnoses": ["I10"]}]} | parts)


def names(count):
    return [f"code{number}x" for number in range(count)]


def rows(header, row, count):
    return f"{header}\n" + "".join(f"{row.format(number)}\n" for number in range(count))


def bundles(depth):
    return {"resourceType": "Bundle", "entry": [{"resource": bundles(depth - 1)}]} if depth else ENCOUNTER


def nested(start, depth):
    return f'{start[:-1]}, "x": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'


def table_line(size):
    return "patient,dx" + ",note" * 50 + "\n" + ("1,I10" + f",{'x' * (size // 50)}" * 50)[:size] + "\n"


# The command, the file's name, its text for a size, the limit, and a part of the refusal.
LIMITS = {
    "line": ("check --file {}", "in.jsonl", lambda size: '["warfarin"]'.ljust(size), 64 * MB, "64 MB"),
    "table line": (IMPORT, "in.csv", table_line, 4 * MB, "4 MB"),
    "columns": (
        IMPORT,
        "in.csv",
        lambda size: "patient,dx" + ",c" * (size - 2) + "\n1,I10",
        16_384,
        "16,384",
    ),
    "cell": (IMPORT, "in.csv", lambda size: f"patient,dx\n1,{('I10;' * size)[:size]}", 32_767, "32,767"),
    "quoted cell": (
        IMPORT,
        "in.csv",
        lambda size: f'patient,note,dx\n1,"{("a, b" * size)[:size]}",I10',
        131_072,
        "131,072",
    ),
    "imported id": (IMPORT, "in.csv", lambda size: f"patient,dx\n{'p' * size},I10", 500, "500 characters"),
    "imported visits": (
        IMPORT,
        "in.csv",
        lambda size: rows("patient,visit,dx", "1,{},I10", size),
        10_000,
        "10,000",
    ),
    "imported codes": (
        IMPORT,
        "in.csv",
        lambda size: rows("patient,visit,dx", "1,1,x-{}", size),
        10_000,
        "10,000",
    ),
    "imported drugs": (
        IMPORT,
        "in.csv",
        lambda size: rows("patient,visit,ndc", "1,1,1{:010}", size),
        500,
        "500",
    ),
    "bundles": (FHIR, "in.json", lambda size: json.dumps(bundles(size)), 8, "8 deep"),
    "FHIR nesting": (FHIR, "in.ndjson", lambda size: nested(json.dumps(ENCOUNTER), size), 1024, "depth"),
    "patient nesting": (
        "describe {}",
        "in.jsonl",
        lambda size: nested(patient(), size + 1),
        200,
        "recursion",
    ),
    "patient line": ("describe {}", "in.jsonl", lambda size: patient().ljust(size), 32 * MB - 1, "32 MB"),
    "visits": ("describe {}", "in.jsonl", lambda size: patient(visits=[{}] * size), 10_000, "10000"),
    "codes": (
        "describe {}",
        "in.jsonl",
        lambda size: patient(visits=[{"labs": names(size)}]),
        10_000,
        "10000",
    ),
    "drugs": (
        "describe {}",
        "in.jsonl",
        lambda size: patient(visits=[{"medications": names(size)}]),
        500,
        "500",
    ),
    "allergies": ("describe {}", "in.jsonl", lambda size: patient(allergies=names(size)), 500, "500"),
    "text": ("describe {}", "in.jsonl", lambda size: patient(patient_id="p" * size), 500, "500"),
    "age": ("describe {}", "in.jsonl", lambda size: patient(visits=[{"age": size}]), 130, "130"),
    "columns of a sheet": (
        "sig --file {} -o out.xlsx",
        "in.csv",
        lambda size: (
            "sig" + "".join(f",c{number}" for number in range(size - 1 - len(COLUMNS))) + "\n1 tab po bid"
        ),
        16_384,
        "than a sheet holds",
    ),
    "list to check": (
        "check --file {}",
        "in.jsonl",
        lambda size: json.dumps(names(size)),
        500,
        "limit is 500",
    ),
}


def assert_refused(ending, words):
    assert ending.status == 2 and ending.errors.count("\n") == 1, ending.errors[:500]
    assert words in ending.errors and len(ending.errors) < 500


@pytest.mark.parametrize(("command", "name", "text", "limit", "words"), LIMITS.values(), ids=LIMITS)
def test_a_file_at_a_limit_is_read_and_one_past_it_is_refused(tmp_path, command, name, text, limit, words):
    (tmp_path / name).write_text(text(limit))
    inside = run(tmp_path, command.format(name), CAPS)
    assert inside.status == 0, inside.errors[:500]
    (tmp_path / name).write_text(text(limit + 1))
    assert_refused(run(tmp_path, command.format(name), CAPS), words)
    (tmp_path / name).unlink()


def test_a_direction_past_a_limit_goes_to_review_and_the_rest_are_read(tmp_path):
    def steps(count):
        return " then ".join(f"{mg} mg po daily x 2 days" for mg in range(count, 0, -1))

    def dosages(count):
        return [{"sequence": number, "text": "1 tab po daily x 2 days"} for number in range(count)]

    texts = ["1 tab po" + " " * (size - 11) + "bid" for size in (2000, 2001)]
    texts += [steps(40), steps(41), dosages(40), dosages(41)]
    lines = [json.dumps({"text": text}) for text in texts]
    lines += [json.dumps({"text": "1 tab po bid", "drug": "x" * size}) for size in (1000, 1001)]
    lines += [nested('{"text": "1 tab po bid"}', depth) for depth in (200, 1025)]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    ending = run(tmp_path, "sig --file in.jsonl --json", CAPS)
    assert ending.status == 0, ending.errors[-500:]
    causes = [{one["cause"] for one in json.loads(line)["problems"]} for line in ending.output.splitlines()]
    assert ["too_long" in found for found in causes[:6]] == [False, True] * 3
    assert [bool(found) for found in causes[6:]] == [False, True, False, True]


def test_a_drug_name_past_its_limit_is_unknown(tmp_path):
    lists = (json.dumps(["warfarin" + " " * (size - 12) + "5 mg"]) for size in (4000, 4001))
    (tmp_path / "in.jsonl").write_text("\n".join(lists))
    found = map(json.loads, run(tmp_path, "check --file in.jsonl --json", CAPS).output.splitlines())
    assert [one["drugs"][0]["status"] for one in found] == ["covered", "unknown"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("simulate -o out.jsonl --patients 10000001", "10,000,000"),
        ("translator corpus -o out.jsonl --pairs 2000001", "2,000,000"),
        ("translator evaluate shipped in.csv --beam 17", "1 to 16"),
        ("translator compare in.csv -o study --seeds 17", "1 to 16 seeds"),
    ],
)
def test_too_much_to_generate_is_refused(tmp_path, command, words):
    assert_refused(run(tmp_path, command, CAPS), words)


@cache
def packed_blank_lines():
    return gzip.compress((b" " * (MB // 16 - 1) + b"\n") * 16)  # One megabyte.


@pytest.mark.parametrize(("command", "name"), [("describe {}", "in.jsonl.gz"), (IMPORT, "in.csv.gz")])
def test_a_gzip_file_that_grows_without_end_is_refused(tmp_path, command, name):
    first = patient() if "jsonl" in name else "patient,dx\n" + "1,I10\n" * 200
    (tmp_path / name).write_bytes(gzip.compress(f"{first}\n".encode()) + packed_blank_lines() * 10_000)
    assert_refused(run(tmp_path, command.format(name), CAPS), "200 times its size")


def test_a_gzip_file_may_grow_to_256_mb_however_well_it_packs(tmp_path):
    (tmp_path / "in.jsonl.gz").write_bytes(packed_blank_lines() * 255 + gzip.compress(patient().encode()))
    assert run(tmp_path, "describe in.jsonl.gz", CAPS).status == 0


@pytest.mark.parametrize(
    ("command", "name", "words"),
    [
        ("sig --file {}", "in.txt", "64 MB"),
        ("sig --file {}", "in.csv", "4 MB"),
        ("sig --file {}", "in.json", "1 GB"),
        (FHIR, "in.json", "1 GB"),
    ],
)
def test_gigabytes_without_a_line_break_are_refused_unread(tmp_path, command, name, words):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(1024 * MB + 1)
    assert_refused(run(tmp_path, command.format(name), replace(CAPS, memory_mb=400)), words)


def test_json_in_one_piece_may_reach_its_limit(tmp_path):
    caps = replace(CAPS, lowered=("rxlucid.core.files", "LARGEST_DOCUMENT", MB))
    for size, status in ((MB, 0), (MB + 1, 2)):
        (tmp_path / "in.json.gz").write_bytes(gzip.compress(json.dumps(ENCOUNTER).ljust(size).encode()))
        assert run(tmp_path, FHIR.format("in.json.gz"), caps).status == status


def workbook(path, stray, value="x"):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["patient", "dx"])
        sheet.write_row("A2", ["1", "I10"])
        sheet.write(stray, value, book.add_format({"bold": True}))


def test_a_sheet_is_limited_by_its_farthest_value(tmp_path):
    command, few = (
        IMPORT.format("in.xlsx"),
        replace(CAPS, lowered=("rxlucid.core.workbooks", "MOST_SHEET_CELLS", 2700)),
    )
    workbook(tmp_path / "in.xlsx", "AA100")
    assert run(tmp_path, command, few).status == 0
    workbook(tmp_path / "in.xlsx", "AA101")
    assert_refused(run(tmp_path, command, few), "reaches AA101")
    workbook(tmp_path / "in.xlsx", "XFD1048576")
    assert_refused(run(tmp_path, command, CAPS), "50,000,000 cells")
    workbook(tmp_path / "in.xlsx", "XFD1048576", value=None)  # Formatting alone takes no room.
    assert run(tmp_path, command, CAPS).status == 0


def test_a_workbook_is_limited_by_its_unpacked_size(tmp_path):
    for size, status in ((2048 * MB, 0), (2048 * MB + 1, 2)):
        workbook(tmp_path / "in.xlsx", "B3")
        with zipfile.ZipFile(tmp_path / "in.xlsx", "a") as archive:
            archive.writestr("xl/media/image1.png", "")
            archive.infolist()[-1].file_size = size - sum(part.file_size for part in archive.infolist())
        ending = run(tmp_path, IMPORT.format("in.xlsx"), CAPS)
        assert ending.status == status
    assert_refused(ending, "2 GB")


def test_the_translator_leaves_out_a_pair_of_too_many_words_and_refuses_a_longer_text(tmp_path, inputs):
    def words(count):
        return " ".join(["take"] * count)

    # A source has one word more, which ends the drug's name.
    long = [f"{words(149)},A", f"{words(150)},B", f"bid,{words(150)}", f"tid,{words(151)}"]
    long.append(f"{'1 tab'.ljust(1997)}bid,{'x' * 2000}")
    short = (inputs / "pairs.csv").read_text().splitlines()[1:]
    lines = [*(f"{pair},train" for pair in long + short[1:]), f"{short[0]},valid"]
    (tmp_path / "in.csv").write_text("\n".join(["source,target,split", *lines]))
    ending = run(tmp_path, "translator train in.csv -o model --epochs 1 --width 16 --threads 1 --json", CAPS)
    assert ending.status == 0, ending.errors[-500:]
    assert json.loads(ending.output)["too_long"] == 2
    for field, pair in (("source", f"{'x' * 2001},A"), ("target", f"bid,{'x' * 2001}")):
        (tmp_path / "in.csv").write_text(f"source,target\n{pair}")
        refused = run(tmp_path, "translator train in.csv -o other", CAPS)
        assert_refused(refused, f"{field} is not text of at most 2,000")


def release(path, declared=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rrf/RXNCONSO.RRF", "11289|ENG||||||1||||RXNORM|IN|11289|warfarin||N||\n" * 100)
        if declared:
            archive.infolist()[0].file_size = declared


def test_a_release_is_limited_by_what_it_declares_and_unpacks_no_further(tmp_path):
    command, caps = "knowledge add rxnorm in.zip", replace(CAPS, largest_file=MB)
    release(tmp_path / "in.zip", 30 * 10**9)
    inside = run(tmp_path, command, caps)
    assert inside.status == 0, inside.errors
    release(tmp_path / "in.zip", 30 * 10**9 + 1)
    assert_refused(run(tmp_path, command, caps), "more than 30 GB")
    release(tmp_path / "in.zip", 100)
    assert_refused(run(tmp_path, command, replace(CAPS, largest_file=100)), "Bad CRC")


def cohorts(folder, drugs, diagnoses):
    """A training cohort with so many different codes, none of which has a category."""
    drugs, diagnoses = names(drugs), [f"snomed:{number}" for number in range(diagnoses)]
    visits = [{"diagnoses": diagnoses[start::200], "medications": drugs[start::200]} for start in range(200)]
    lines = [patient(patient_id=number, visits=[visit]) for number, visit in enumerate(visits)]
    (folder / "in.jsonl").write_text("\n".join(lines))
    (folder / "valid.jsonl").write_text(patient(visits=visits[:1]))
    return "train in.jsonl --valid valid.jsonl -o model --threads 1"


@pytest.mark.parametrize(
    ("drugs", "diagnoses", "words"),
    [(10_001, 200, "10,001 different medications"), (10_000, 40_001, "over the limit of 500,000,000")],
)
def test_a_cohort_with_too_many_codes_is_refused_before_its_tables_are_made(
    tmp_path, drugs, diagnoses, words
):
    command = cohorts(tmp_path, drugs, diagnoses)
    assert_refused(run(tmp_path, f"{command} --model logistic", CAPS), words)


def test_a_cohort_may_reach_both_limits_on_codes(tmp_path):
    # This model has no table of codes × drugs, which would take gigabytes.
    ending = run(tmp_path, f"{cohorts(tmp_path, 10_000, 40_000)} --model repeat", CAPS)
    assert ending.status == 0, ending.errors[-500:]


def test_a_patient_with_millions_of_mistakes_is_refused_at_the_first(tmp_path):
    (tmp_path / "in.jsonl").write_text(patient(visits=[{"diagnoses": [1] * 1000}] * 10_000))
    assert_refused(run(tmp_path, "describe in.jsonl", CAPS), "visits[0].diagnoses[0] is 1")


def test_repeat_scores_every_visit_of_the_longest_record(tmp_path):
    visit = {"diagnoses": ["I10"], "medications": names(10)}
    (tmp_path / "in.jsonl").write_text(patient(patient_id="short", visits=[visit] * 2))
    (tmp_path / "valid.jsonl").write_text(patient(visits=[visit] * 10_000))
    ending = run(tmp_path, "train in.jsonl --valid valid.jsonl -o model --model repeat --threads 1", CAPS)
    assert ending.status == 0, ending.errors[-500:]
