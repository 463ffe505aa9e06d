import csv
import gzip

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from rxlucid.core.errors import InputError
from rxlucid.core.tables import open_table, write_table

ROWS = [["1", "1 tab, daily"], ["007", "2 puffs"]]


def read(path, expect=("id", "sig")):
    with open_table(path, expect) as table:
        return table.columns, list(table.rows)


def cells(path, expect=("id", "sig")):
    return [row for _, row in read(path, expect)[1]]


@pytest.mark.parametrize(
    "content",
    [
        'id,sig\n1,"1 tab, daily"\n007,2 puffs\n',
        "\ufeffID;Sig\r\n1;1 tab, daily\r\n;\r\n007;2 puffs",
        "Sig\n\nid\tsig\n1\t1 tab, daily\n007\t2 puffs\n",
        'id, sig\n1, "1 tab, daily" \n007, 2 puffs\n',
        'id,sig\n1,"1 tab, daily",\n007,2 puffs,\n',
        "sep=|\nid|sig\n1|1 tab, daily\n007|2 puffs\n",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(content.encode()))
    assert cells(tmp_path / "a.csv") == cells(tmp_path / "a.csv.gz") == ROWS


def test_commas_in_a_table_of_one_column_are_text(tmp_path):
    (tmp_path / "a.csv").write_text('sig\n1 tab, max 2\n"2 tabs, max 4"\n')
    assert cells(tmp_path / "a.csv") == [["1 tab, max 2"], ["2 tabs, max 4"]]


def test_an_unclosed_quote_loses_no_row(tmp_path):
    (tmp_path / "a.csv").write_text('id,sig\n1,"one\n2,two\n3,"three\nlines"\n4,four\n')
    assert read(tmp_path / "a.csv")[1] == [
        (2, ["1", '"one']),
        (3, ["2", "two"]),
        (4, ["3", "three\nlines"]),
        (6, ["4", "four"]),
    ]


def test_the_sheet_with_the_header_is_found(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write(0, 0, "About this export")
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "Orders")
        for line, row in enumerate([["id", "sig"], [1, "1 tab, daily"], ROWS[1]], start=2):
            sheet.write_row(line, 0, row)
    assert read(tmp_path / "a.xlsx") == (["id", "sig"], [(4, ROWS[0]), (5, ROWS[1])])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"\n", "is empty"),
        ("a.csv", b"sig\n\xb5g\n", "not UTF-8"),
        ("a.xlsx", b"sig", "cannot be read as a workbook"),
        ("a.csv", b"id,dose\n", "there is no column 'sig'"),
        ("a.csv", b"sig,SIG\n", "two columns are named"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause), open_table(tmp_path / name, ["sig"]) as table:
        table.require("sig")


def test_formulas_stay_text(tmp_path):
    rows = [["=1+1", "-5"], [" @x", -5]]
    write_table(tmp_path / "a.csv", ["+id", "sig"], rows)
    written = list(csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert written == [["'+id", "sig"], ["'=1+1", "-5"], ["' @x", "-5"]]
    write_table(tmp_path / "a.xlsx", ["id", "sig"], rows)
    assert cells(tmp_path / "a.xlsx") == [["=1+1", "-5"], ["@x", "-5"]]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_failed_write_leaves_nothing(tmp_path, name):
    def rows():
        yield ["1"]
        raise InputError("bad row")

    with pytest.raises(InputError):
        write_table(tmp_path / name, ["id"], rows())
    assert not list(tmp_path.iterdir())


@given(st.lists(st.lists(st.text('ab,;"\n µ').map(lambda text: f"x{text}x"), min_size=2, max_size=2)))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "back.csv"
    write_table(path, ["id", "sig"], rows)
    assert cells(path) == rows
