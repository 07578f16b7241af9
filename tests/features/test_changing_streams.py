"""The schema recovers from odd first records, and follows a field whose values change."""

import random
import tracemalloc

import numpy as np
import pytest

from streamal.config.fields import FieldSettings
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.values import to_number


def feed(inference, rows, size):
    for start in range(0, len(rows), size):
        features = inference.observe(rows[start : start + size])
    return features


def real(count, width=3):
    rng = random.Random(0)
    return [{f"x{column}": rng.random() for column in range(width)} for _ in range(count)]


@pytest.mark.parametrize(("records", "fields"), [(2, 9999), (2, 3000), (40, 10_000)])
def test_wide_first_records_give_way_to_the_real_fields(records, fields):
    inference = SchemaInference(FieldSettings())
    inference.observe([{f"junk{number}": 1.5 for number in range(fields)}] * records)
    features = feed(inference, real(120, width=50), 10)
    assert features.number_names == tuple(f"x{column}" for column in range(50))


def test_a_large_batch_after_wide_records_is_not_read_into_their_columns():
    inference, rows = SchemaInference(FieldSettings()), real(10_000)
    inference.observe([{f"junk{number}": 1.5 for number in range(9999)}] * 2)
    tracemalloc.start()
    assert inference.observe(rows).numbers.shape == (10_000, 3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200e6


def test_a_wide_kind_of_event_keeps_its_columns_while_it_is_absent():
    inference = SchemaInference(FieldSettings())
    inference.observe(real(100, width=300))
    assert len(feed(inference, [{"other": 0.5}] * 5000, 500).number_names) == 301
    assert inference.encoder.revision == 0


SPELLINGS = {
    "point": "{:.2f}".format,
    "comma": lambda amount: f"{amount:.2f}".replace(".", ","),
    "currency": "{:.2f} EUR".format,
    "unit": "{:.2f} kg".format,
    "number": lambda amount: round(amount, 2),
}


@pytest.mark.parametrize("before", ["pending", "0.50"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_amounts_are_read_within_400_rows_of_their_coming(before, spelling):
    rng = random.Random(0)
    amounts = [rng.uniform(1, 500) for _ in range(400)]
    rows = [{"x": 0.5, "amount": before}] * 20_081
    rows += [{"x": 0.5, "amount": SPELLINGS[spelling](amount)} for amount in amounts]
    whole, parts = SchemaInference(FieldSettings()), SchemaInference(FieldSettings())
    features = whole.observe(rows)
    assert features.number_names == ("x", "amount")
    assert features.numbers[-400:, 1] == pytest.approx(amounts, abs=0.006)
    feed(parts, rows, 61)
    assert parts.fields() == whole.fields()


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1.234,56", 1234.56),
        ("1 234,5 €", 1234.5),
        ("EUR -3,25", -3.25),
        ("-$1,200.50", -1200.5),
        ("0,125", 0.125),
        ("1,234", np.nan),
        ("1,2,3", np.nan),
        ("1-", -1),
        ("(3.25)", -3.25),
    ],
)
def test_spellings_of_a_number(text, number):
    assert to_number(text) == pytest.approx(number, nan_ok=True)


@pytest.mark.parametrize("highest", [1010, 1500, 5_000_000])
def test_amounts_with_thousands_separators_are_numbers(highest):
    amounts = np.random.default_rng(0).integers(0, highest, 600).tolist()
    rows = [{"amount": f"${amount:,}"} for amount in amounts]
    inference = SchemaInference(FieldSettings())
    feed(inference, rows, 50)
    features = inference.encoder.encode([{"amount": "$1,234"}, {"amount": "$665"}])
    assert features.numbers.tolist() == [[1234], [665]]


def test_a_comma_is_no_thousands_separator_beside_decimal_commas():
    rows = [{"weight": f"{weight:.2f}".replace(".", ",")} for weight in np.linspace(1, 2, 99)]
    features = feed(SchemaInference(FieldSettings()), [{"weight": "1,234"}, *rows], 100)
    assert np.nanmax(features.numbers) == 2
