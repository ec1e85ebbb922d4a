"""Settings and split codes in words, for figures and sentences."""

from collections import Counter
from collections.abc import Callable, Sequence

from dbn.study.report.summaries import Runs
from dbn.study.run import Record

from .axes import row_of, text_of, title_of, value_of

_NAMES = {"rbm": "RBMs", "autoencoder": "autoencoders", "rprop": "Rprop", "sgd": "SGD"}
_NAMES |= {"adam": "Adam", "relu": "rectified", "bernoulli": "Bernoulli", "gaussian": "Gaussian"}
_TITLES = {"alpha": "learning rate", "pretrain": "pretraining", "l2": "L2 penalty"}
_TITLES |= {"optimizer": "optimiser", "cd_steps": "CD steps", "cd_epochs": "CD epochs"}
_TITLES |= {"csm": "CSM weight", "n_iter_no_change": "patience"}


def setting_words(key: str) -> str:
    return _TITLES.get(key, title_of(key))


def value_words(run: Record, key: str) -> str:
    value = value_of(run, key)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return _NAMES.get(value, text_of(value).replace("_", " "))


def words_for(run: Record, keys: Sequence[str]) -> str:
    def phrase(key: str) -> str:
        if isinstance(value := value_of(run, key), bool):
            return f"{setting_words(key)} {'on' if value else 'off'}"
        title = "" if key in ("pretrain", "optimizer") else f"{setting_words(key)} "
        return title + value_words(run, key)

    return ", ".join(map(phrase, keys))


def labels_words(run: Record) -> str:
    part = run["split"].partition("-")[0]
    return f"{int(part[1:]):,} labels" if part[0] == "N" else f"{float(part[1:]):g}% labelled"


def kind_namer(runs: Runs) -> Callable[[Record], str]:
    """Names what a row's code says beside S, and spells it out where words leave two alike."""
    kinds = {_without_s(run): _pretraining_words(run) for run in runs}
    counts = Counter(kinds.values())
    names = {
        kind: words + f" ({kind.partition(',')[0]})" * (counts[words] > 1 and bool(kind))
        for kind, words in kinds.items()
    }
    return lambda run: names[_without_s(run)]


def cell_words(run: Record, among: Runs, keys: Sequence[str]) -> str:
    """What sets a DBN's cell apart from the others."""
    namers = [labels_words, kind_namer(among)]
    parts = [name(run) for name in namers if len({*map(name, among)}) > 1]
    return ", ".join(filter(None, [*parts, words_for(run, keys)]))


def _without_s(run: Record) -> str:
    return row_of(run).partition("-")[2]


def _pretraining_words(run: Record) -> str:
    if not (n_layers := run.get("pretrain_layers")):
        return "no pretraining"
    part = run["split"].split("-")[1]
    is_all = part[0] == "U" and row_of(run) == run["split"]
    which = "" if is_all else "first layer " if n_layers == 1 else f"{n_layers} layers "
    return f"{which}pretrained on {float(part[1:]):g}%"
