"""A file as people save it gives what its clean twin gives, or a message that names the cause."""

import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs.files import read_labels, read_rows
from streamal.inputs.tables import escape_cell
from streamal.learning.features.values import to_number
from tests.inputs.records import change

ROWS = [
    {"id": "007", "amount": 1200.5, "land": "NA", "note": "a, b", "vip": True, "label": "NA"},
    {"id": "8", "amount": -3.25, "land": "NL", "note": "café", "vip": False, "label": "EU"},
    {"id": "9", "amount": None, "land": None, "note": "c", "vip": True, "label": None},
]
CLEAN = """id,amount,land,note,vip,label
007,1200.5,NA,"a, b",true,NA
8,-3.25,NL,café,false,EU
9,,,c,true,
"""
SEMICOLONS = CLEAN.replace(",", ";").replace('"a; b"', "a, b")
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
ARFF = """% Payments
@RELATION payments
@attribute id string
@attribute amount REAL
@attribute 'land' {NA, NL}
@attribute note string
@attribute vip {yes,no}
@attribute class {NA,EU}

@data
007,1200.5,NA,'a, b',yes,NA,
8, -3.25, NL, "caf\\'e", no, EU
{0 9, 3 'c, d', 5 ?}
"""


def parquet(table):
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    return file.getvalue()


TWINS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "semicolons": SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace("1200.5", "1.200,5").replace("3.25", "3,25"),
    "thousands spaces": SEMICOLONS.replace("1200.5", "1\u00a0200,5").replace("3.25", "3,25"),
    "accounting": CLEAN.replace("1200.5", '"$1,200.50"').replace("-3.25", "($3.25)"),
    "units": CLEAN.replace("1200.5", "1200.5 kg").replace("-3.25", "−3.25 kg"),
    "N/A": CLEAN.replace("9,,", "9,N/A,"),
    "NA": CLEAN.replace("9,,", "9,NA,"),
    "TRUE": CLEAN.replace("true", "TRUE"),
    "title": "Payments, March\n\n" + CLEAN,
    "padded title": "Payments,,,,,\nExported,2027-01-31,,,,\n,,,,,\n" + CLEAN,
    "two header rows": "key,money,place,text,flag,outcome\n" + CLEAN,
    "empty rows": CLEAN.replace("\n8", "\n\n,,,,,\n  \n8") + ",,,,,\n",
    "totals": CLEAN + "Total,1197.25,,,,\n",
    "joined files": CLEAN.replace("\n8", "\nid,amount,land,note,vip,label\n8"),
    "Label": CLEAN.replace("id,", "ID,").replace("label", "Label "),
    "stray spaces": SEMICOLONS.replace(";", " ; "),
    "space after a quote": CLEAN.replace(',"a, b",', ', "a, b" ,'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "label left out": CLEAN.replace("true,\n", "true\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": LINES,
    "JSON Lines, untidy": "\ufeff// March\n" + LINES.replace("\n", "\r\n\n").replace("lab", "Lab"),
    "JSON Lines with NaN": LINES.replace('"amount": null', '"amount": NaN'),
    "JSON Lines in gzip": gzip.compress(LINES.encode()),
    "JSON list": json.dumps(ROWS),
    "JSON list, indented": json.dumps(ROWS, indent=2),
    "JSON objects, indented": "".join(json.dumps(row, indent=2) for row in ROWS),
    "a dump of a topic": "".join(json.dumps(change(row)) + "\n" for row in ROWS),
    "Parquet": parquet(pyarrow.Table.from_pylist(ROWS)),
}


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "data"

    def write(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="module")
def read(write):
    def read(content, require_label=False, **choice):
        return list(read_rows(write(content), InputSettings(**choice), require_label=require_label))

    return read


@pytest.mark.parametrize("twin", TWINS)
def test_each_twin_gives_the_same_rows(read, twin):
    assert read(TWINS[twin], require_label=True) == ROWS


@pytest.mark.parametrize("twin", ["decimal commas", "gzip", "JSON list", "Parquet"])
def test_standard_input(write, monkeypatch, twin):
    with write(TWINS[twin]).open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert list(read_rows("-", InputSettings())) == ROWS


FAULTS = {
    "empty": ("", "no rows"),
    "header only": ("a,label\n", "no rows"),
    "no header": ("1.5,2,a\n2.5,3,b\n", "line 1 should name the columns"),
    "no header, words": ("high,red,keep\nlow,red,drop\nhigh,blue,keep\n", "has no header"),
    "LIBSVM": ("-1 1:0.12 3:1\n+1 2:2e-3\n", "in the LIBSVM format"),
    "Vowpal Wabbit": ("1 |f a:1 b:2\n", "in the Vowpal Wabbit format"),
    "fastText": ("__label__spam win a prize\n", "in the fastText format"),
    "log": ("2026-03-01 10:00:00 INFO up\n" * 5 + "2026-03-01 10:00:07 INFO a, b\n", "is a log"),
    "Python's log": ("2026-03-01 10:00:00,123 - app - INFO - up\n" * 5, "is a log"),
    "Apache's log": ('::1 - - [01/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 5\n' * 5, "a log"),
    "logfmt": ("level=info msg=up took=3\n" * 5, "is a log"),
    "plain text": ("I cannot sign in\nhello\nwell, no\n", "plain text"),
    "spaces": ("x z label\n3,5 2 1\n1,5 2 0\n", "separated by spaces"),
    "R's table": ('"x" "y"\n"1" 2.5 "a b"\n"2" 3.5 "c"\n', "separated by spaces"),
    "aligned": ("city      n   y\nNew York  1   a\nRome      2   b\n", "separated by spaces"),
    "colons": ("user::film::y\n1::2::5\n1::3::4\n", "separated by colons"),
    "rows beside a name": (json.dumps({"name": "a", "items": ROWS}), "PAYLOAD_PATH=items"),
    "rows deep down": (json.dumps({"a": {"b": ROWS * 3000}}), r"PAYLOAD_PATH=a\.b"),
    "unlabeled rows": (json.dumps({"n": 1, "rows": [{"x": 1}] * 10}), "PAYLOAD_PATH=rows"),
    "pages of rows": (f"{json.dumps({'page': 1, 'hits': ROWS})}\n" * 2, "PAYLOAD_PATH=hits"),
    "lists by column": ('{"x": [1, 2], "label": ["a", "b"]}', "not a list of rows"),
    "rows by id": (json.dumps({row["id"]: row for row in ROWS}), "not a list of rows"),
    "pandas' split": ('{"columns": ["x"], "index": [0], "data": [[1]]}', "orient='records'"),
    "short ARFF row": (ARFF + "1,2\n", "line 14: 2 values, but there are 6 attributes"),
    "word in ARFF": (ARFF.replace("-3.25", "much"), "line 12: 'much' in amount is no number"),
    "no label": ("a,Class\n1,x\n", "no column is named 'label'.*The columns are a, Class"),
    "twin columns": ("a,a,label\n1,2,x\n", "line 1: 2 columns are named 'a'"),
    "long row": ("a,label\n1,x\n1,5,y\n2,x\n", "line 3 has 3 cells, but the header names 2"),
    "short row": ("a,b,label\n1,2,x\n\n1\n", "line 4 has 1 cells"),
    "open quote": ('t,label\n"a,x\nb,y\n"c" d,x\n', "line 2: .*quotation mark left open"),
    "units row": ("a,b,label\nkg,m,\n1,2,x\n3,4,y\n", r"line 2 has words \(kg, m\)"),
    "ambiguous comma": ("a;label\n950;x\n1,234;y\n", "line 3: '1,234' .* 1234 or 1.234"),
    "ambiguous point": ("a;label\n950;x\n1.234;y\n", "line 3: '1.234' .*decimal_mark"),
    "two marks": ("a;label\n1,5;x\n2,5;x\n3.5;y\n", "line 4: '3.5' in column a does not fit"),
    "latin-1": (CLEAN.encode("cp1252"), "line 3: it is not utf-8 text.*file_encoding"),
    "utf-16": (CLEAN.encode("utf-16"), "not utf-8 text.*utf-16"),
    "large row": ("a,label\n" + "x" * 1_000_001, "line 2: .*max_record_bytes"),
    "large value": ('{"a": "' + "x" * 3_000_000, "line 1: larger than max_record_bytes"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "workbook": (b"PK\x03\x04" + bytes(40), "Excel workbook"),
    "cut Parquet": (TWINS["Parquet"][:-20], "cannot read it as Parquet"),
    "damaged Parquet": (TWINS["Parquet"][:5] + bytes(9) + TWINS["Parquet"][14:], "as Parquet"),
    "broken line": (LINES + '{"a": }\n' + LINES, "line 4: not JSON"),
    "wrapped list": (json.dumps({"data": ROWS}), r"one object \(data\).*payload_path"),
    "by column": ('{"x": {"0": 1}, "label": {"0": "a"}}', "not a list of rows"),
    "late latin-1": (b"a,label\n" + b"1,x\n" * 9000 + b"2,\xe9\n", "line 9002: "),
    "cut list": (json.dumps(ROWS)[:-1], "ends before its list does"),
    "bare number": (LINES + "\n42\n", "line 5: an example must be a JSON object"),
    "deep": ('{"a":' * 100_000, "line 1: nested more than"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named(read, fault):
    content, words = FAULTS[fault]
    with pytest.raises(InputError, match=f"data: .*{words}") as raised:
        read(content, require_label=True)
    assert "\n" not in str(raised.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        list(read_rows(tmp_path / "absent.csv", InputSettings()))


def test_settings_settle_what_is_ambiguous(read):
    assert read(json.dumps({"data": ROWS}), payload_path="data") == ROWS
    assert read(CLEAN.encode("utf-16"), file_encoding="utf-16") == ROWS
    assert read("a;b\n950;x\n1.234;y\n", decimal_mark=",")[1]["a"] == 1234
    assert read("a;b\n950;x\n1.234;y\n", decimal_mark=".")[1]["a"] == 1.234


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("a", ["1", "2.5", "1e3", ".5", "+2", "inf"], [1, 2.5, 1000.0, 0.5, 2, None]),
        ("a", ["01234", "12345"], ["01234", "12345"]),
        ("a", ["1", "2", "1234567890123456789012"], [1, 2, "1234567890123456789012"]),
        ("a", ["hi", "645", "null", "NA"], ["hi", "645", "null", "NA"]),
        ("a", ["NA", "NA"], ["NA", "NA"]),
        ("a", ["10 GB", "512 MB"], ["10 GB", "512 MB"]),
        ("a", ["950", "1,234"], [950, 1234]),
        ("a", ["1,23,456", "1'234.5"], [123456, 1234.5]),
        ("a", ["1 234,567", "7"], [1234.567, 7]),
        ("a", ["10.0.0.1", "10.0.0.2"], ["10.0.0.1", "10.0.0.2"]),
        ("a", ['["x"]', "", '{"b": 1}'], [["x"], None, {"b": 1}]),
        ("a", [""] * 1200 + ["2.5", "NA", "NL"], [None] * 1200 + [2.5, None, "NL"]),
        ("a", ["1"] * 1200 + ["2,5", "1.000"], [1] * 1200 + [2.5, 1000]),
        ("a", ["more", "1", "2", "3", "4", "more"], ["more", 1, 2, 3, 4, "more"]),
        ("label", ["1", "1-", "2", "(2)"], [1, "1-", 2, "(2)"]),
        ("label", ["1.10", "1e3", "+2"] * 3, ["1.10", "1e3", "+2"] * 3),
        ("label", ["$1.50", "$2.25", "$1,300.75"], [1.5, 2.25, 1300.75]),
        ("label", ["C#", "C", "a, b", "['x']", '["y"]', "[]"], ["C#", "C", "a, b", "x", "y", None]),
        ("label", ["0", "1", "NA", ""], [0, 1, None, None]),
        ("label", ["1", "2", "none"] * 3, ["1", "2", "none"] * 3),
        ("label", ["1.1", "1.10"] * 3, [1.1, "1.10"] * 3),
    ],
)
def test_a_column_has_one_type(read, name, cells, values):
    text = io.StringIO()
    csv.writer(text).writerows([["n", name], *enumerate(cells)])
    assert repr([row[name] for row in read(text.getvalue())]) == repr(values)


def test_other_columns_tell_the_decimal_mark(read):
    assert read("a;b\n0,5;950\n1,25;1.234\n")[1] == {"a": 1.25, "b": 1234}


def test_a_word_among_numbers_is_kept_with_a_warning(read, caplog):
    assert [row["a"] for row in read("a,b\n1,x\n2,x\nabout 3,x\n")] == [1, 2, "about 3"]
    assert "line 4: 'about 3' in column a is no number" in caplog.text


def test_tables_of_other_shapes(read):
    assert read(",x\n0,1.5\n") == [{"unnamed 1": 0, "x": 1.5}]
    assert read("0,1,2\n5,6,7\n") == [{"0": 5, "1": 6, "2": 7}]
    assert read('text\nhi; there\n"a, b"\nc\n') == [{"text": t} for t in ("hi; there", "a, b", "c")]
    assert read('t\tlabel\nsaid "hi\tx\n"two\nlines"\ty\n') == [
        {"t": 'said "hi', "label": "x"},
        {"t": "two\nlines", "label": "y"},
    ]


def test_a_quotation_mark_swallows_no_tab_separated_rows(read, caplog):
    texts = ['"open', "plain", 'closed"', '"so" she said', '"last']
    assert read("t\tn\n" + "".join(f"{t}\t1\n" for t in texts)) == [{"t": t, "n": 1} for t in texts]
    assert len(read('t,n\n"open,1\nplain,1\nclosed",1\n')) == 1
    assert "lines 2 to 4 look like rows" in caplog.text


def test_a_last_column_with_no_name_is_kept_if_it_has_a_value(read):
    rows = read("t,label,,\na,x,,\nb,y,more,\nc,x\n")
    assert [row["unnamed 3"] for row in rows] == [None, "more", None]
    assert rows[0].keys() == {"t", "label", "unnamed 3"}


def test_arff(read):
    assert [list(row.values()) for row in read(ARFF, require_label=True)] == [
        ["007", 1200.5, "NA", "a, b", "yes", "NA"],
        ["8", -3.25, "NL", "caf'e", "no", "EU"],
        ["9", 0, "NA", "c, d", "yes", None],
    ]
    assert read(ARFF, label_field="vip")[0].items() >= {"vip": "yes", "class": "NA"}.items()


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("1,'a',x % it's the first, {5}", "a"),
        ("1,'5% off',x,{0.5}", "5% off"),
        ("1 a x {5} % spaces", "a"),
        ("{0 1, 1\ta, 2 x}, {5}", "a"),
        ("{0 1 1 a}", "a"),
        ("1,New York,x", "New York"),
        (r"1,'a\r\n\%\\n\101{2}',x", "a\r\n%\\nA{2}"),
    ],
)
def test_arff_as_weka_reads_it(read, line, text):
    header = "% about\n" * 2000 + "@relation r\n@attribute n real % n\n@attribute t string\n"
    header += "@attribute class {x,y} % {z}\n@data % rows\n"
    assert read(header + line) == [{"n": 1, "t": text, "label": "x"}]


def test_what_only_resembles_a_wrapper_or_a_log_is_read(read):
    chat = {"messages": [{"role": "user", "content": "hi"}] * 12, "label": "a"}
    assert read(json.dumps(chat)) == [chat]
    rows = "2026-03-01 10:00:00,a\n" * 9
    assert len(read("Exported at 11:00:00\nat,label\n" + rows)) == 9
    assert len(read("full name\n" + "Ann Lee\n" * 20)) == 20


@pytest.mark.parametrize(
    "cell", ["(3.25)", "−7", "7-", "1 234,5", "CAD 5", "5usd", "21.5°C", "1’234.5", "+4%", "５ kg"]
)
def test_a_number_is_the_same_in_a_table_and_in_json(read, cell):
    (row,) = read(f"a;b\n{cell};x\n")
    assert row["a"] == to_number(cell)


def test_parquet_times_in_nanoseconds_need_no_pandas(write, tmp_path):
    moment = pyarrow.timestamp("ns", "UTC")
    nested = pyarrow.list_(pyarrow.struct([("took", pyarrow.duration("ns"))]))
    columns = {"at": pyarrow.array([1_790_000_000_000_001_999], moment)}
    columns |= {"steps": pyarrow.array([[{"took": 1_500_000_001}]], nested)}
    program = (
        "import sys\n"
        "from streamal.inputs.files import InputSettings, read_rows\n"
        "print(*read_rows(sys.argv[1], InputSettings()))"
    )
    command = [sys.executable, "-c", program, write(parquet(pyarrow.table(columns)))]
    (tmp_path / "pandas.py").write_text("raise ImportError")
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stderr == ""
    assert done.stdout == "{'at': '2026-09-21T14:13:20.000001Z', 'steps': [{'took': 1.5}]}\n"


def test_a_small_parquet_file_of_large_rows_is_read_in_little_memory(write, read):
    column = pyarrow.DictionaryArray.from_arrays([0] * 300, ["w" * 900_000])
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"t": column}), file, store_schema=False)
    tracemalloc.start()
    assert sum(1 for _ in read_rows(write(file.getvalue()), InputSettings())) == 300
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 80e6
    with pytest.raises(InputError, match="row 1: larger than max_record_bytes"):
        read(file.getvalue(), max_record_bytes=800_000)


def test_parquet_values_are_as_in_json(read):
    columns = {"at": [datetime(2026, 9, 1, tzinfo=UTC)], "cost": [Decimal("12.50")]}
    columns |= {"card": [{"tags": ["a"]}], "x": [float("nan")], "__index_level_0__": [5]}
    assert read(parquet(pyarrow.table(columns))) == [
        {"at": "2026-09-01T00:00:00Z", "cost": 12.5, "card": {"tags": ["a"]}, "x": None}
    ]


def test_a_label_inside_an_object_or_on_later_rows(read):
    content = '{"x": 1}\n{"x": 2, "meta": {"y": "a"}}\n'
    rows = read(content, require_label=True, label_field="meta.y")
    assert rows == [{"x": 1}, {"x": 2, "meta": {}, "meta.y": "a"}]


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_an_export_is_read_back(write, form):
    labels = [
        {"id": "=1+1", "label": "-1", "labeler": "@ann", "example": {"x": 1.5, "t": "=a\nb"}},
        {"id": "'007", "label": "NA", "labeler": " bo", "example": {"c": {"d": [1]}}},
    ]
    text = io.StringIO()
    if form == "csv":
        csv.writer(text).writerow(labels[0])
        for label in labels:
            cells = (label | {"example": json.dumps(label["example"])}).values()
            csv.writer(text).writerow(map(escape_cell, cells))
        assert "\n'=1+1,'-1,'@ann," in text.getvalue()
    else:
        text.writelines(json.dumps(label) + "\n" for label in labels)
    path = write(text.getvalue())
    assert list(read_labels(path, InputSettings())) == labels
    rows = list(read_rows(path, InputSettings(label_field="y"), require_label=True))
    assert rows[0] == {"x": 1.5, "t": "=a\nb", "id": "=1+1", "y": "-1"}


def test_labels_of_a_plain_file(write):
    assert list(read_labels(write("x,label\n1,a\n2,\n"), InputSettings())) == [
        {"label": "a", "example": {"x": 1}}
    ]
    answers = list(read_labels(write("id,label\n007,a\n"), InputSettings()))
    assert answers == [{"id": "007", "label": "a"}]


@pytest.mark.parametrize(
    ("start", "row", "end"), [("t,x\n", "{},1\n", ""), ("[", '{{"t": "{}"}},', "{}]")]
)
def test_large_files_are_streamed_with_progress(write, start, row, end):
    path = write(start + row.format("w" * 1000) * 20_000 + end)
    steps = []
    tracemalloc.start()
    rows = read_rows(path, InputSettings(), on_progress=lambda *step: steps.append(step))
    assert sum(1 for _ in rows) >= 20_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    size = path.stat().st_size
    assert peak < size / 3
    assert steps == sorted(steps)
    assert (steps[0][0] < size / 3, steps[-1]) == (True, (size, size))


TEXTS = st.text('ab ,;|\t"\né', min_size=1).map(lambda text: f"a{text}b")
NUMBERS = st.integers(-(10**9), 10**9).map(lambda number: number / 100)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(NUMBERS, TEXTS), min_size=1), st.sampled_from(",;\t|"), st.booleans())
def test_what_a_spreadsheet_writes_is_read_back(read, pairs, separator, decimal_comma):
    # Lines that each have a row's tabs are taken for rows, whatever quotation marks they hold.
    pairs = [(x, t.replace("\t", "") if "\n" in t and separator == "\t" else t) for x, t in pairs]
    text = io.StringIO()
    rows = [(str(x).replace(".", ",") if decimal_comma else x, t) for x, t in pairs]
    csv.writer(text, delimiter=separator).writerows([("x", "t"), *rows])
    assert read(text.getvalue()) == [{"x": x, "t": t} for x, t in pairs]
