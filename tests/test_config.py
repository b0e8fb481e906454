import pytest

from pitboard.support import config
from pitboard.support.config_shortcut import Feature, config_for
from pitboard.support.home import Home


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[budget]\nmodel_call = 5", "unknown key budget.model_call. Did you mean model_calls?"),
        ('[budget]\nmodel_calls = "50"', "budget.model_calls is '50'. Make it a whole number"),
        ("[budget]\nmodel_calls = -1", "from 0 up"),
        ("[budget]\nwarn_at = 80", "budget.warn_at is 80. Make it a fraction"),
        ('[budget]\naction = "stop"', '"warn" or "rotate"'),
        ("[rotation]\nexpire_minutes = 0", "a number above 0"),
        ("[prices.claude-opus-4.6]\ninput = 1", '[prices."claude-opus-4.6"]'),
        ("budget = 5", "budget must be a table"),
        ("[budget", "not valid TOML"),
        ('[accounts.work]\nfolders = "~/x"', "accounts.work.folders is '~/x'. Make it a list"),
        ('[prices."new"]\ninput = 1', "both input and output"),
        ("#" * (2 << 20), "over 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_names_the_file_the_key_and_the_cure(configure, pitboard, toml, said):
    configure(toml)
    error = pitboard("status", status=1)
    assert "config.toml" in error and said in error


def test_saved_on_windows(tmp_path):
    (path := tmp_path / "config.toml").write_bytes(b"\xef\xbb\xbf[budget]\r\nmodel_calls = 7\r\n")
    assert config.load(str(path)).budget == config.Budget(model_calls=7)


def _other_value(default):
    if isinstance(default, bool):
        return "true"
    return "0.5" if isinstance(default, int | float) else None


@pytest.mark.parametrize("key", [key for key, default in config.Plan()._asdict().items() if _other_value(default)])
def test_a_hooks_shortcut_misses_no_key_that_turns_pacing_on(configure, key):
    configure(f"[plan]\n{key} = {_other_value(getattr(config.Plan(), key))}\n")
    is_active = config.load(Home.find().config_file).plan.is_active
    assert (config_for(Home.find(), Feature.PACING) is not None) == is_active


@pytest.mark.parametrize(
    ("feature", "text"),
    [
        (Feature.AUTOMATIC_ROTATION, "budget.action = 'rotate'"),
        (Feature.GUARDS, "[guards.output]\nenabled = true"),
        (Feature.PACING, "plan = {pace = true}"),
    ],
)
def test_a_hooks_shortcut_parses_the_config_only_for_the_feature_that_it_mentions(configure, feature, text):
    configure(text)
    assert [each for each in Feature if config_for(Home.find(), each)] == [feature]
