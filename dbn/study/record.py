"""A run's record as tables and figures read it, and the upgrade of those that releases stored."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from dbn.config.rules import parse_layers
from dbn.config.settings import SETTINGS

from .planning.splits import SplitCode

# The values that recipes had up to a method revision, where today's differ. Revision 0 stands for
# the first release, which recorded none.
_FIRST_STANDARD = {"alpha": 0.1, "weight_decay": 0.0002, "batch_size": 20, "cd_epochs": 50}
_FIRST_STANDARD |= {"persistent": False}
_EARLIER_RECIPES: dict[int, dict[str, dict[str, Any]]] = {
    0: {"standard": _FIRST_STANDARD | {"epochs": 200}, "semi": _FIRST_STANDARD},
    4: {recipe: {"alpha": 0.25, "momentum": 0.5} for recipe in ("standard", "semi")},
}


class RunRecord(dict[str, Any]):
    """The keys are those of `--format json`. The attributes are parsed from them once.

    A planned run has its settings, and gets its outcome by `update`.
    """

    @property
    def is_dbn(self) -> bool:
        return self["model"] == "dbn"

    @property
    def trial(self) -> Hashable:
        """What pairs two runs: their seed, and their fold if they have one."""
        return (self["seed"], self["fold"]) if "fold" in self else self["seed"]

    @cached_property
    def split(self) -> SplitCode:
        return _split_code(self["split"])

    @cached_property
    def layers(self) -> tuple[Any, ...]:
        """A baseline has none."""
        return parse_layers(self["layers"]) if self["layers"] else ()

    @property
    def n_pretrained(self) -> int:
        return self.get("pretrain_layers", 0)

    @property
    def label_noise(self) -> str:
        """A run on clean labels records none."""
        return self.get("label_noise", "none")

    @cached_property
    def settings(self) -> Mapping[str, Any]:
        """The layers and every setting as it was asked for, such as "auto", not as it was run."""
        keys = ("layers", *(setting.key for setting in SETTINGS.values()))
        keys += ("window",) * ("window" in self)
        values = {key: self.get(key) for key in keys} | self.get("asked", {})
        return {"label_noise": self.label_noise, **values}

    @cached_property
    def changed_keys(self) -> list[str]:
        """The settings that are not the recipe's."""
        if not self.get("recipe"):
            return []
        usual = _recipe_values(self["recipe"], self.get("method_revision", 0))
        idle = {"recipe"} if self.n_pretrained == len(self.layers) else {"recipe", "top_epochs"}
        keys = (key for key in usual if key in self and key not in idle)
        return [key for key in keys if self.settings[key] != usual[key]]


Runs = Sequence[RunRecord]


def upgraded(stored: Sequence[Mapping[str, Any]]) -> list[RunRecord]:
    """The runs of one table, with the keys that later versions added where those can be derived."""
    records = list(map(RunRecord, stored))
    # The first release recorded only the top epochs that were run: 0, unless all is pretrained.
    first = [run for run in records if run.is_dbn and "asked" not in run]
    top_epochs = [run["top_epochs"] for run in first if run.n_pretrained == len(run.layers)]
    for run in first:
        usual = _recipe_values(run["recipe"], 0)["top_epochs"]
        run["asked"] = {"top_epochs": max(top_epochs, default=usual)}
    for run in records:
        if "per_class" in run:
            run.setdefault("commonest_share", max(run["per_class"]["support"]) / run["n_test"])
    return records


@cache
def _split_code(text: str) -> SplitCode:
    return SplitCode.parse(text, separate_test="T" not in text)


@cache
def _recipe_values(recipe: str, revision: int) -> dict[str, Any]:
    values = {setting.key: setting.values[recipe] for setting in SETTINGS.values()}
    for last in sorted(_EARLIER_RECIPES, reverse=True):
        values |= _EARLIER_RECIPES[last].get(recipe, {}) if revision <= last else {}
    return values
