"""A file's labels mean one thing to every command, whichever tool wrote them."""

import csv
import io
import json
import random

import pyarrow
import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from streamal.cli import build_app
from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.inputs.files import read_labels, read_rows
from streamal.learning.tasks import build_task
from streamal.messages import Label, to_seconds

EARLY, LATE = "2026-05-01T10:00:00Z", "2026-05-02T10:00:00Z"
LOST, FEE, OPEN = {"text": "lost my password"}, {"text": "what is this fee"}, {"text": "hello"}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def table(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file.getvalue()


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "data"

    return write


@pytest.fixture
def labels(write):
    """A file's label for each row, and the notes on it."""

    def labels(content, **choice):
        notes = []
        rows = read_rows(write(content), Settings(**choice), on_note=notes.append)
        field = choice.get("label_field", "label")
        return [row.get(field) for row in rows], "\n".join(notes)

    return labels


def annotation(choices, user=1, at=EARLY, name="topic", **more):
    result = [{"from_name": name, "to_name": "text", "type": "choices", "value": choices}]
    return {"completed_by": user, "updated_at": at, "lead_time": 4.2, "result": result} | more


def task(id, data, *annotations):
    guess = annotation({"choices": ["wrong"]})
    return {"id": id, "data": data, "annotations": annotations, "predictions": [guess]}


def flat_annotation(id, data, label, user=1, at=EARLY):
    own = {"annotation_id": 9, "annotator": user, "created_at": EARLY, "updated_at": at}
    return own | {"id": id, "lead_time": 4.2, "topic": label} | data


def prodigy(id, data, button, user=1, at=EARLY, **question):
    own = {"_input_hash": id, "_task_hash": 77, "_view_id": "choice", "meta": {"score": 0.5}}
    who = {"_annotator_id": str(user), "_timestamp": to_seconds(at)}
    return data | question | own | who | {"answer": button}


def flat_record(id, data, labels=None, users=None, states=None):
    responses = {"": labels, ".users": users, ".status": states}
    own = {"id": id, "status": "completed", "_server_id": "u", "topic.suggestion": "wrong"}
    return own | data | {f"topic.responses{part}": each for part, each in responses.items()}


def nested_record(id, data, *responses):
    given = [{"value": value, "user_id": user} for value, user in responses]
    own = {"suggestions": {"topic": {"value": "wrong"}}, "metadata": {}, "status": "completed"}
    return {"id": id, "fields": data, "responses": {"topic": given} if given else {}} | own


FLAT_ANNOTATIONS = [
    flat_annotation(1, LOST, "login", 2, LATE),
    flat_annotation(2, FEE, "1-"),
    flat_annotation(1, LOST, "1-"),
    flat_annotation(3, OPEN, None, None, None),
]
FLAT_RECORDS = [
    flat_record("1", LOST, ["1-", "login"], ["1", "2"], ["submitted"] * 2),
    flat_record("2", FEE, ["1-", "login"], ["1", "2"], ["submitted", "draft"]),
    flat_record("3", OPEN),
]
EXPORTS = {
    "Label Studio": json.dumps(
        [
            task(
                1,
                LOST,
                annotation({"choices": ["login"]}, {"id": 5, "email": "2"}, LATE),
                annotation({"choices": ["1-"]}),
            ),
            task(2, FEE, annotation({"choices": ["1-"]})),
            task(3, OPEN, annotation({"choices": ["login"]}, was_cancelled=True)),
        ]
    ),
    "Label Studio, CSV": table(FLAT_ANNOTATIONS),
    "Label Studio, JSON-MIN": json.dumps(FLAT_ANNOTATIONS),
    "Prodigy, choices": lines(
        [
            prodigy(1, LOST, "accept", 2, LATE, accept=["login"], options=[{"id": "login"}]),
            prodigy(2, FEE, "accept", accept=["1-"]),
            prodigy(3, OPEN, "reject", accept=["login"]),
            prodigy(1, LOST, "accept", accept=["1-"]),
        ]
    ),
    "Prodigy, yes or no": lines(
        [
            prodigy(1, LOST, "accept", label="1-"),
            prodigy(2, FEE, "reject", label="login"),
            prodigy(2, FEE, "accept", label="1-"),
            prodigy(3, OPEN, "ignore", label="login"),
            prodigy(1, LOST, "accept", 2, LATE, label="login"),
        ]
    ),
    "Argilla, Parquet": parquet(FLAT_RECORDS),
    "Argilla, CSV": table(FLAT_RECORDS),
    "Argilla, nested": json.dumps(
        [
            nested_record("1", LOST, ("1-", "1"), ("login", "2")),
            nested_record("2", FEE, ("1-", "1")),
            nested_record("3", OPEN),
        ]
    ),
}
"""Each holds two answers for LOST, one for FEE and none for OPEN."""


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_examples_labels_labelers_and_times(write, export):
    path = write(EXPORTS[export])
    taught = [Label(**fields) for fields in read_labels(path, Settings())]
    assert [(each.id, each.example, each.label, each.labeler) for each in taught] == [
        ("1", LOST, "1-", "1"),
        ("1", LOST, "login", "2"),
        ("2", FEE, "1-", "1"),
    ]
    times = [None] * 3 if "Argilla" in export else list(map(to_seconds, (EARLY, LATE, EARLY)))
    assert [each.labeled_at for each in taught] == times
    rows = list(read_rows(path, Settings(), require_label=True))
    assert [row.pop("label", None) for row in rows] == ["login", "1-", None]
    assert [str(row.pop("id")) for row in rows] == ["1", "2", "3"]
    assert rows == [LOST, FEE, OPEN]


@pytest.mark.parametrize("form", [lines, table])
def test_doccano(write, form):
    cell = list if form is lines else "#".join
    rows = [
        {"id": 1, **LOST, "label": cell(["N/A"]), "Comments": cell(["unsure"])},
        {"id": 2, **OPEN, "label": cell([]), "Comments": cell([])},
    ]
    (label,) = read_labels(write(form(rows)), Settings())
    assert Label(**label) == Label(id="1", label="N/A", example=LOST)


def test_one_of_several_questions_must_be_named(labels):
    mood = annotation({"taxonomy": [["bad", "angry"]]}, name="mood")
    mood["result"][0]["type"] = "taxonomy"
    content = json.dumps([task(1, LOST, annotation({"choices": ["login"]}), mood)])
    with pytest.raises(InputError, match="--label-column, as one of topic, mood"):
        labels(content)
    assert labels(content, label_field="mood")[0] == ["bad / angry"]
    assert labels(EXPORTS["Argilla, Parquet"], label_field="topic.responses")[0][0] == "login"


def test_a_task_that_streamal_made_answers_its_query(write):
    data = {"text": "x: 1", "example": {"x": 1}, "streamal_id": "a1", "streamal_hash": "h"}
    path = write(json.dumps([task(20, data, annotation({"choices": ["ok"]}))]))
    (label,) = read_labels(path, Settings())
    assert (label["id"], label["example"]) == ("a1", {"x": 1})


def test_a_rejected_class_is_no_label_unless_there_is_just_one_other(labels):
    buttons = ["accept", "reject", "ignore", "accept"]
    content = lines(prodigy(n, LOST, button, label="fee") for n, button in enumerate(buttons))
    found, notes = labels(content)
    assert found == ["fee", None, None, "fee"]
    assert "1 examples were only rejected" in notes
    assert "every label is 'fee'" in notes
    assert labels(content, classes="fee,other") == (["fee", "other", None, "fee"], "")
    assert labels(content, label_field="answer")[0] == ["accept", "reject", None, "accept"]


@pytest.mark.parametrize(
    "content",
    [
        "t,label\nx,a\ny,a#b\n",
        "t,label\nx,a\ny,a|b\nz,b\n",
        "t,label\nx,a\ny,\"['a', 'b']\"\n",
        't,label\nx,a\ny,"{""choices"": [""a"", ""b""]}"\n',
        lines([{"t": "x", "label": ["a", "a"]}, {"t": "y", "label": ["a", "b"]}]),
        lines(prodigy(n, LOST, "accept", label=name) for n, name in [(1, "a"), (2, "a"), (2, "b")]),
    ],
)
def test_several_labels_in_a_cell_never_become_a_class(write, labels, content):
    with pytest.raises(InputError, match=r"row 2: it has several labels \(a, b\).* multilabel"):
        labels(content)
    several = Settings(task="multilabel")
    assert [each["label"] for each in read_labels(write(content), several)][:2] == [
        ["a"],
        ["a", "b"],
    ]
    assert all(
        "label" not in row for row in read_rows(write(content), Settings(), with_labels=False)
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines([{"id": 1, "text": "Bo", "label": [[0, 2, "PER"]], "Comments": []}]), "a span"),
        (json.dumps([task(1, LOST, annotation({"start": 0, "choices": ["a"]}))]), "regions"),
        (lines([prodigy(1, LOST, "accept", spans=[])]), "no classes"),
        (json.dumps([task(1, LOST), LOST]), "starts as an export of Label Studio"),
    ],
)
def test_what_is_no_classification_is_named(labels, content, cause):
    with pytest.raises(InputError, match=cause):
        labels(content)


@pytest.mark.parametrize("form", [lines, table])
def test_marks_of_an_empty_cell_are_no_labels_unless_declared(labels, form):
    cells = ["ham", "nan", "NULL", "#N/A", "?", "\\N", "none", "NA"]
    content = form([{"x": 0.5, "label": cell} for cell in cells])
    found, notes = labels(content)
    assert found == ["ham", *[None] * 5, "none", "NA"]
    assert "5 rows marked nan, NULL" in notes
    assert labels(content, classes="ham,?", no_label="none")[0][4:7] == ["?", None, None]


@pytest.mark.parametrize(
    ("cells", "note", "remedy"),
    [
        ([0, 1, -1] * 30, "-1 is taken for a class", {"no_label": "-1"}),
        (range(100, 400, 3), "--task regression", {"task": "regression"}),
        (["a"] * 50 + ["b"] * 50, "sorted by label", None),
        ([1, -1] * 30, None, None),
        (list(range(77)) * 2, None, None),
    ],
)
def test_doubtful_labels_get_a_note(labels, cells, note, remedy):
    content = table([{"x": 0.5, "label": cell} for cell in cells])
    notes = labels(content)[1]
    assert note in notes if note else not notes
    if remedy:
        assert labels(content, **remedy)[1] == ""


def test_an_empty_list_is_an_answer_among_several_labels(write):
    rows = [{"x": 0.5, "label": label} for label in ([], None, "nan", ["a"])]
    several = Settings(task="multilabel")
    assert [each["label"] for each in read_labels(write(lines(rows)), several)] == [[], ["a"]]


@pytest.mark.parametrize(
    "spellings",
    [
        ["1", "+1", "01", "1e0", 1.0, True, "１", "+1.00"],
        ["-0.5", "−.5", -0.5, "-0.50", "-5E-1"],
        ["0", "-0", "0.0", False],
        ["ham", "ham\u200b", "\ufeffHAM", "h\u00adam", "\u200eham .", "ham\ufe0f"],
        ["Straße", "STRASSE"],
        ["café", "cafe\u200d\u0301"],
    ],
)
def test_spellings_of_one_class(spellings):
    task = build_task(Settings())
    assert [task.encode(each) for each in spellings] == [[0]] * len(spellings)
    assert task.classes == spellings[:1]


def test_classes_that_stay_apart():
    task = build_task(Settings())
    names = ["1.1", "1.10", "1-", "1", "12345678901234567890123456789012", "می\u200cرود"]
    names += ["12345678901234567890123456789013"]
    assert [task.encode(each)[0] for each in [*names, "ham\u200b"]] == list(range(8))
    assert task.classes == [*names, "ham"]
    declared = build_task(Settings(classes=["1", "+1", "a", "a\u200b"], costs={"+1": 3}))
    assert [declared.encode(each)[0] for each in declared.classes] == [0, 1, 2, 3]
    assert declared.costs.tolist() == [1, 3, 1, 1]


@pytest.mark.parametrize("form", [lines, table])
def test_a_class_has_its_commonest_spelling(labels, form):
    content = form([{"x": 0.5, "label": each} for each in ("login.", "Login", "login", "login")])
    found, notes = labels(content)
    assert found == ["login"] * 4
    assert "login. as login" in notes
    assert labels(content, classes="Login,login")[0][1:3] == ["Login", "login"]


@pytest.mark.parametrize("form", [lines, table])
@pytest.mark.parametrize(
    "cells",
    [
        [[0, 1, 0], [1, 0, 1], [0, 0, 0]],
        [[False, True, False], [True, False, True], [False] * 3],
        ["[0. 1. 0.]", "[1. 0. 1.]", "[0. 0. 0.]"],
        ["0,1,0", "1,0,1", "0,0,0"],
        [[-1, 1, -1], [1, -1, 1], [-1, -1, -1]],
    ],
)
def test_a_multi_hot_list_needs_the_names_of_its_classes(labels, form, cells):
    content = form([{"x": 0.5, "label": cell} for cell in cells])
    assert labels(content, task="multilabel", classes="a,b,c") == ([["b"], ["a", "c"], []], "")
    for classes in ("", "a,b"):
        with pytest.raises(InputError, match="row 1: its label is a multi-hot list"):
            labels(content, task="multilabel", classes=classes)


def test_the_other_rows_tell_positions_from_the_numbers_of_classes(labels):
    numbered = lines({"x": 1, "label": each} for each in ([0, 1], [2], [1, 0]))
    assert labels(numbered, task="multilabel")[0] == [[0, 1], [2], [1, 0]]
    one_hot = lines({"x": 1, "label": each} for each in ([0, 1], [1, 0]))
    assert labels(one_hot, classes="a,b")[0] == ["b", "a"]
    with pytest.raises(InputError, match="multi-hot"):
        labels(one_hot, task="multilabel")


@pytest.mark.parametrize("label", [[0, 1, 0], [True, True], [0.2, 0.9]])
def test_a_label_that_is_sent_names_its_classes(label):
    with pytest.raises(InputError, match="multi-hot"):
        build_task(Settings(task="multilabel")).check([label])


def test_what_nobody_has_said_is_not_taught(labels):
    unseen = lines({"id": 1, **LOST, "label": each, "Comments": []} for each in (["x"], []))
    assert labels(unseen, task="multilabel")[0] == [["x"], None]
    draft = nested_record("1", LOST, ("x", "u")) | {"status": "pending"}
    found, notes = labels(json.dumps([draft, nested_record("2", FEE, ("y", "u"))]))
    assert (found, "1 records are not completed" in notes) == ([None, "y"], True)
    submitted = flat_record("1", LOST, ["x"], ["u"], ["submitted"]) | {"status": "pending"}
    assert labels(lines([submitted]))[0] == ["x"]
    asked = [(1, "reject", "x"), (2, "accept", "x"), (2, "accept", "y")]
    asked += [(3, "reject", "x"), (3, "reject", "y")]
    content = lines(prodigy(n, LOST, button, label=name) for n, button, name in asked)
    assert labels(content, task="multilabel", classes="x,y")[0] == [None, ["x", "y"], []]


def test_every_field_of_a_label_is_passed_on(write):
    answer = {"id": "a", "label": "nan", "labeler": "bo", "labeled_at": LATE}
    assert list(read_labels(write(table([answer])), Settings())) == [answer]
    exported = answer | {"seen_at": EARLY, "example": LOST}
    assert list(read_labels(write(lines([exported | {"other": 1}])), Settings())) == [exported]


@pytest.mark.parametrize("command", ["simulate", "inspect"])
def test_commands_show_the_notes_even_on_part_of_a_file(write, monkeypatch, command):
    rng = random.Random(0)
    rows = [
        {"x": rng.random(), "token": f"{rng.getrandbits(128):x}", "label": row % 3 - 1}
        for row in range(200)
    ]
    monkeypatch.setenv("STREAMAL_EXCLUDE_FIELDS", "emial")
    arguments = [command, str(write(table(rows))), "--limit", "100"]
    shown = CliRunner().invoke(build_app(), arguments, catch_exceptions=False).output
    assert "-1 is taken for a class" in shown
    assert "'emial' in exclude_fields has matched no field" in shown
    assert command == "inspect" or "not used: token (identifier)" in shown
