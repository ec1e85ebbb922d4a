"""Made from the declarations: every setting reaches the estimators, the training and a run's id."""

import hypothesis
import pytest
from commands import dbn, runs_of
from hypothesis import strategies as st
from paths import ROOT

from dbn import DBN, RBM, DBNClassifier, load
from dbn.config.recipes import effective, refuse_idle, resolve
from dbn.config.settings import RECIPES, SETTINGS, Phase
from dbn.data.named.loader import load_named
from dbn.errors import InputError
from dbn.study.execution.study import Study
from dbn.study.planning.grid import Grid
from dbn.study.planning.splits import SplitCode
from dbn.study.tracks.dbn.runs import DBNRun

RUN = "penbased --split S02-U04-T02 --layers 9-7 --seed 1"
BASE = {"recipe": "standard", "cd_epochs": 2, "top_epochs": 2, "epochs": 8, "l2": 0.5}
# What must be set for a setting to matter. The first that meets its declared need is taken.
CONTEXTS = [{}, {"pretrain": "autoencoder"}, {"optimizer": "adam"}, {"l2": 1.0}]
STOPPING = {"early_stopping": True, "epochs": 100, "l2": 0.0, "n_iter_no_change": 2, "max_step": 5}
SPECIAL_CONTEXTS = {
    "validation_fraction": STOPPING,
    "n_iter_no_change": STOPPING,
    "self_training": {"optimizer": "adam", "epochs": 1},
    "sampled_inputs": {"persistent": True},
    "restart": {"persistent": True},
    "linear_path": {"l2": "auto"},
    "relevance": {"l2": "auto"},
    "binarise": {"visible_units": "bernoulli"},
    "n_updates": {"cd_epochs": "auto"},
    "mirrored": {"visible_units": "bernoulli"},
    "scaled_initialisation": {"top_epochs": 0},
}
SPECIAL_VALUES = {"min_step": 0.02, "max_step": 0.005, "visible_units": "bernoulli", "radius": 0.01}
SPECIAL_VALUES |= {
    "persistent": True,
    "n_updates": 40,
    "learning_rate": 0.3,
    "momentum": 0.6,
    "weight_decay": 0.01,
    "temperature": 3.0,
    "easy_loss": 5.0,
    "input_dropout": 0.3,
}


def another_value(setting, usual):
    rule = setting.rule
    if setting.name in SPECIAL_VALUES:
        return SPECIAL_VALUES[setting.name]
    if rule.switch or rule.choices:
        return next(value for value in (rule.switch or rule.choices)[::-1] if value != usual)
    return (
        usual + 1
        if isinstance(usual, int)
        else 1.3 * usual
        if usual
        else rule.parse("3") / 10
        if rule.parse is not int
        else 7
    )


def flags(values):
    words = []
    for name, value in values.items():
        setting = SETTINGS[name]
        is_switch = setting.rule.switch
        words.append(
            f"{setting.flag}={'yes' if value else 'no'}" if is_switch else f"{setting.flag}={value}"
        )
    return " ".join(words)


def changed(name):
    setting = SETTINGS[name]
    fitting = (c for c in CONTEXTS if not setting.need or setting.need.holds(resolve(c)))
    base = BASE | SPECIAL_CONTEXTS.get(name, next(fitting))
    return base, another_value(setting, getattr(resolve(base), name))


@pytest.mark.filterwarnings("ignore:Bernoulli units", "ignore:The network gives")
@pytest.mark.parametrize("name", SETTINGS)
def test_it_reaches_the_training_and_the_id(name, monkeypatch):
    (base, value), curves, enter = changed(name), [], Grid.enter

    def keep_curves(grid, outcome):
        if not outcome.task.children:
            curves.append(outcome.result.curves)
        return enter(grid, outcome)

    monkeypatch.setattr(Grid, "enter", keep_curves)
    line = f"run {RUN}".replace("S02-U04", "S10-U12" if name == "self_training" else "S02-U04")
    if name == "robust":  # the digits have neither wild cells nor long tails
        line = line.replace("penbased", str(ROOT / "tests/data/cases/one-sentinel.csv"))
        line = line.replace("S02-U04", "S75-U75")
    if name == "relevance":  # every coordinate of a pen has its use
        line = line.replace("penbased", "optdigits8")
    line = line.replace("9-7", "9-16" if name == "mirrored" else "9-7")
    (plain,), (other,) = (runs_of(f"{line} {flags(v)}") for v in (base, base | {name: value}))
    assert other[SETTINGS[name].key] == value != plain[SETTINGS[name].key]
    assert other["id"] != plain["id"]
    if name == "tempering":  # it moves the visible biases alone, which no network has
        return
    if name == "linear_path":  # beside which a classifier's network learns the same
        assert other["log_loss"] != plain["log_loss"]
        return
    assert curves[0]["fine_tuning"] != curves[1]["fine_tuning"]
    if name != "recipe":
        assert (curves[0]["cd_2"] == curves[1]["cd_2"]) == (
            SETTINGS[name].phase == Phase.FINE_TUNING
        )


@pytest.mark.filterwarnings("ignore:Bernoulli units", "ignore:The network gives")
@pytest.mark.parametrize("name", SETTINGS)
def test_it_reaches_a_model_file_through_dbn_fit(name, tmp_path):
    base, value = changed(name)
    (tmp_path / "t.csv").write_text("a,y\n" + "".join(f"{n / 20},{n % 2}\n" for n in range(20)))
    result = dbn(
        f"fit --layers 3 {flags(base | {name: value})} --out",
        tmp_path / "m.dbn",
        tmp_path / "t.csv",
    )
    assert result.exit_code == 0, result.stderr
    assert load(tmp_path / "m.dbn").estimator_.get_params()[name] == value


@pytest.mark.parametrize("name", SETTINGS)
def test_it_is_checked_and_documented(name):
    with pytest.raises(InputError, match=f"^{name}.* must be"):
        DBNClassifier(**{name: "wrong"}).fit([[0], [1]], [0, 1])
    assert SETTINGS[name].flag in dbn("sweep --help").stdout
    for kind in (RBM, DBN, DBNClassifier):
        assert (f"\n{name} :" in kind.__doc__) == (name in kind().get_params())


@pytest.mark.parametrize("name", [name for name, setting in SETTINGS.items() if setting.need])
def test_it_is_refused_where_it_has_no_effect(name):
    need, value = SETTINGS[name].need, another_value(SETTINGS[name], SETTINGS[name].plain)
    context = next(c for c in CONTEXTS if not need.holds(resolve(c)))
    with pytest.raises(InputError, match=name):
        DBNClassifier(**context, **{name: value}).fit([[0], [1]], [0, 1])


def outcomes(runs):
    return [{key: value for key, value in run.items() if key != "seconds"} for run in runs]


# Binarising changes this data's units.
DIGITS, CODE = load_named("optdigits8"), SplitCode.parse("S01-U02-T01")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SETTINGS)
@hypothesis.settings(max_examples=3)
@hypothesis.given(
    recipe=st.sampled_from(RECIPES), is_reversed=st.booleans(), seed=st.integers(0, 9)
)
def test_a_run_in_a_sweep_equals_the_run_alone(name, recipe, is_reversed, seed):
    base = changed(name)[0] | {"recipe": recipe, "epochs": 3, "tempering": 0, "n_updates": 20}
    base.pop("visible_units", None)
    usual = resolve(base)
    values = [getattr(usual, name), another_value(SETTINGS[name], getattr(usual, name))]
    values = RECIPES if name == "recipe" else values[:: -1 if is_reversed else 1]
    base |= {"spread": 1.0} if name == "recipe" else {}  # so that only their other input differs
    try:
        refuse_idle([resolve(base | {name: value}) for value in values])
        variants = [effective(resolve(base | {name: value})) for value in values]
    except InputError:  # such as semi with Rprop
        hypothesis.reject()

    def records(*settings):
        runs = [
            DBNRun(dataset="d", split=CODE, seed=seed, layers=(5, 4), pretrain_layers=n, settings=s)
            for s in settings
            for n in (None, 0)
        ]
        (study := Study({"d": DIGITS}, {None: runs})).run(1, None, has_bar=False)
        assert not study.failures()
        return outcomes(study.grid.records)

    assert records(*variants) == [run for settings in variants for run in records(settings)]


def test_a_run_without_pretraining_records_its_own_epochs():
    runs = runs_of("sweep penbased --split S02-T02 --layers 3 --epochs 1 --n-updates 200,400")
    assert [run["cd_epochs"] for run in runs] == [10, 20]


def test_a_fit_keeps_its_settings_without_an_auto(digits):
    model = DBNClassifier((5,), cd_epochs=1, epochs=3).fit(digits[0][:100], digits[1][:100])
    assert model.settings_.keys() == SETTINGS.keys()
    # Each unit has a temperature of its own.
    assert [name for name, value in model.settings_.items() if value == "auto"] == ["temperature"]
    assert (model.settings_["l2"], model.settings_["weight_decay"]) == (model.l2_, 0.002)
