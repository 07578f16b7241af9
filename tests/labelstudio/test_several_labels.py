"""The task multilabel, against made-up annotations. The recordings do not cover it."""

from types import SimpleNamespace

import pytest

from streamal.service.labelstudio.client import INPUTS, Control

CONTROL = Control.find(INPUTS["multilabel"], {"label": {"type": "Choices", "to_name": ["item"]}})


@pytest.mark.parametrize("classes", [["a"], ["a", "b"], []])
def test_a_guess_that_is_accepted_comes_back_as_its_list(classes):
    result = CONTROL.prediction(SimpleNamespace(prediction=classes, probability=None))["result"]
    assert list(CONTROL.label(SimpleNamespace(was_cancelled=False, result=result))) == classes


def test_no_choice_is_an_answer_and_a_skip_is_not():
    assert list(CONTROL.label(SimpleNamespace(was_cancelled=False, result=[]))) == []
    assert CONTROL.label(SimpleNamespace(was_cancelled=True, result=[])) is None
