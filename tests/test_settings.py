import pytest

from streamal.config.budget import Rate, Share
from streamal.config.settings import load_settings
from streamal.errors import SettingsError


def test_flags_win_over_variables_and_those_over_the_file(tmp_path, monkeypatch):
    file = tmp_path / "streamal.toml"
    file.write_text('budget = "1%"\nseed = 1\nquery-ttl = "2h"\nclasses = ["a", "b"]\n')
    monkeypatch.setenv("STREAMAL_BUDGET", "2%")
    monkeypatch.setenv("STREAMAL_SEED", "2")
    settings = load_settings(file, seed=3, task=None)
    assert (settings.budget, settings.seed) == (Share(0.02), 3)
    assert (settings.query_ttl, settings.classes) == (7200, ("a", "b"))


@pytest.mark.parametrize(
    ("text", "budget"),
    [("0.05", Share(0.05)), ("5 %", Share(0.05)), (" 200 / Day", Rate(200, "day"))],
)
def test_a_budget_as_people_type_it(text, budget):
    assert load_settings(budget=text).budget == budget


@pytest.mark.parametrize(
    ("text", "message"),
    [("budgte = 0.1", "unknown setting budgte"), ("budget = ", "line 1|end of document")],
)
def test_a_wrong_file_is_explained(tmp_path, text, message):
    file = tmp_path / "streamal.toml"
    file.write_text(text)
    with pytest.raises(SettingsError, match=message):
        load_settings(file)


@pytest.mark.parametrize("given", [{"costs": "fraud=inf"}, {"fixed_threshold": "nan"}])
def test_a_cost_and_a_threshold_must_be_finite(given):
    with pytest.raises(SettingsError, match="finite"):
        load_settings(**given)


def test_milliseconds_are_not_taken_for_minutes():
    assert load_settings(broker_timeout="5mins").broker_timeout == 300
    with pytest.raises(SettingsError, match="'ms' is not second"):
        load_settings(broker_timeout="500ms")


def test_half_a_login_is_not_taken_for_none():
    assert load_settings(ssl_keyfile="client.key").protocol == "SSL"
    with pytest.raises(SettingsError, match="needs the setting sasl_mechanism"):
        load_settings(sasl_username="ann")
