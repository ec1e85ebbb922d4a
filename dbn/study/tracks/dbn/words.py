"""Settings and split codes in words, for figures and sentences."""

from collections import Counter
from collections.abc import Callable, Sequence

from dbn.config.settings import SETTINGS, Phase
from dbn.study.record import RunRecord, Runs

from .axes import row_of, text_of, title_of

_NAMES = {"rbm": "RBMs", "autoencoder": "autoencoders", "rprop": "Rprop", "sgd": "SGD"}
_NAMES |= {"adam": "Adam", "relu": "rectified", "bernoulli": "Bernoulli", "gaussian": "Gaussian"}
_TITLES = {"pretrain": "pretraining", "l2": "L2 penalty"}
_TITLES |= {"optimizer": "optimiser", "cd_steps": "CD steps", "cd_epochs": "CD epochs"}
_TITLES |= {"csm": "CSM weight", "n_iter_no_change": "patience"}
# Of the settings of pretraining, these two also shape a network that has none.
_PRETRAINING_ONLY = {s.key for s in SETTINGS.values() if s.phase == Phase.PRETRAINING}
_PRETRAINING_ONLY -= {"hidden_units", "steepness"}


def setting_words(key: str) -> str:
    return _TITLES.get(key, title_of(key))


def value_words(run: RunRecord, key: str) -> str:
    value = run.settings[key]
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return _NAMES.get(value, text_of(value).replace("_", " "))


def words_for(run: RunRecord, keys: Sequence[str]) -> str:
    def phrase(key: str) -> str:
        if isinstance(value := run.settings[key], bool):
            return f"{setting_words(key)} {'on' if value else 'off'}"
        title = "" if key in ("pretrain", "optimizer") else f"{setting_words(key)} "
        return title + value_words(run, key)

    return ", ".join(map(phrase, keys))


def labels_words(run: RunRecord) -> str:
    amount = run.split.supervised
    return f"{int(amount):,} labels" if run.split.is_count else f"{float(amount):g}% labelled"


def kind_namer(runs: Runs) -> Callable[[RunRecord], str]:
    """Names what a row's code says beside S, and spells it out where words leave two alike."""
    kinds = {_without_s(run): _pretraining_words(run) for run in runs}
    counts = Counter(kinds.values())
    names = {
        kind: words + f" ({kind.partition(',')[0]})" * (counts[words] > 1 and bool(kind))
        for kind, words in kinds.items()
    }
    return lambda run: names[_without_s(run)]


def cell_words(run: RunRecord, among: Runs, keys: Sequence[str]) -> str:
    """What sets a DBN's cell apart from the others."""
    keys = [key for key in keys if run.n_pretrained or key not in _PRETRAINING_ONLY]
    namers = [labels_words, kind_namer(among)]
    parts = [name(run) for name in namers if len({*map(name, among)}) > 1]
    return ", ".join(filter(None, [*parts, words_for(run, keys)]))


def _without_s(run: RunRecord) -> str:
    return row_of(run).partition("-")[2]


def _pretraining_words(run: RunRecord) -> str:
    if not (n_layers := run.n_pretrained):
        return "no pretraining"
    is_all = not run.split.first_layer_only and row_of(run) == run["split"]
    which = "" if is_all else "first layer " if n_layers == 1 else f"{n_layers} layers "
    return (
        f"{which}{'pretrained' if which else 'pretraining'} on {float(run.split.unsupervised):g}%"
    )
