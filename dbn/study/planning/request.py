"""What a sweep is asked to do. The commands, a study file and `dbn.sweep` all build a `Request`."""

# ruff: noqa: RUF009 (`_option` returns a field)

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self

from dbn.config import rules
from dbn.config.recipes import check_values
from dbn.config.settings import SETTINGS, Setting, setting_named
from dbn.config.shapes import CONVOLUTION
from dbn.data.label_noise import Noise
from dbn.data.opening import FILE_OPTIONS
from dbn.errors import InputError
from dbn.study.tracks.dbn.baseline_models import baseline_names

Reader = Callable[[str, Any], Any]  # from an option's name and value to the checked, typed value

_WIDTH = 100  # of each layer in a sweep of depths


def _option(read: Reader = lambda name, value: value, default: Any = None) -> Any:
    return field(default=default, metadata={"read": read})


def _listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | dict) or not isinstance(values, Iterable):
        return [values]
    if not (result := list(values)):
        raise InputError(f"{name} is empty. Give at least one value.")
    return result


def _each(read: Reader) -> Reader:
    """One value or several, as a list of the distinct ones."""
    return lambda name, values: list(dict.fromkeys(read(name, v) for v in _listed(name, values)))


def _whole(least: int) -> Reader:
    def read(name: str, value: Any) -> int:
        rules.whole(least, least + 1).check(name, value)
        return int(value)

    return read


def _switch(name: str, value: Any) -> bool:
    rules.FLAG.check(name, value)
    return bool(value)


def _path(name: str, value: Any) -> Path | None:
    return Path(value) if value else None


def _codes(name: str, codes: Any) -> list[str]:
    return [part for code in _listed(name, codes) for part in str(code).split(",")]


def _noises(name: str, noises: Any) -> list[Noise]:
    return list(dict.fromkeys(map(Noise.parse, _codes(name, noises))))


def _pretrained(name: str, count: Any) -> int | str:
    return "all" if count in (None, "all") else _whole(0)(name, count)


def _width(name: str, width: Any) -> int | str:
    return width if CONVOLUTION.fullmatch(str(width)) else _whole(1)(name, width)


def _networks(name: str, layers: Any) -> list[tuple[int, ...]]:
    parts = _listed(name, layers)
    are_sizes = all(isinstance(size, Integral) for size in parts)
    if isinstance(layers, tuple) and CONVOLUTION.fullmatch(str(parts[0])):
        return [rules.parse_layers(layers)]
    if are_sizes and isinstance(layers, list) and len(layers) > 1:
        raise InputError(
            f"layers={layers} may be one network or several. Write {tuple(layers)} for one, or "
            f"{[(size,) for size in layers]} to compare them."
        )
    return list(
        dict.fromkeys(map(rules.parse_layers, [layers] if are_sizes else _listed(name, layers)))
    )


@dataclass(frozen=True, kw_only=True)
class Request:
    """A field with a reader is an option, under that name in Python and as a flag."""

    dataset: Any  # a name, a file, a table in memory or a `Dataset`
    settings: Mapping[str, list[Any]]  # the values of each one that was given, in that order
    of_file: Mapping[str, Any]  # those of `FILE_OPTIONS` that were given

    split: Sequence[str] = _option(_codes, ())
    labels: Sequence[int] = _option(_each(_whole(1)), ())
    test: Any = _option()  # "official", a file or a table
    folds: int | None = _option(_whole(2))
    stratify: bool = _option(_switch, False)
    label_noise: Sequence[Noise] = _option(_noises, ())

    layers: Sequence[tuple[int, ...]] = _option(_networks, ())
    depth: Sequence[int] = _option(_each(_whole(1)), ())
    width: int | str | None = _option(_width)
    pretrain_layers: Sequence[int | Literal["all"]] = _option(_each(_pretrained), ())
    baselines: Sequence[str] = _option(lambda name, asked: baseline_names(asked), ())
    repeats: int = _option(_whole(1), 1)
    seed: int = _option(_whole(0), 0)

    metric: str | None = _option()
    columns: str | None = _option()
    compare: bool = _option(_switch, False)

    device: str = _option(default="cpu")
    jobs: int | None = _option(_whole(1))
    scheduler: str | None = _option()
    data_dir: Path | None = _option(_path)
    out: Path | None = _option(_path)
    dry_run: bool = _option(_switch, False)

    @classmethod
    def of(cls, dataset: Any, **options: Any) -> Self:
        """Check the options, which may be any settings too. None stands for one not given."""
        readers = {f.name: f.metadata["read"] for f in fields(cls) if f.metadata}
        own, of_file, settings = {}, {}, dict[str, list[Any]]()
        for name, value in options.items():
            if not (setting := setting_named(name)) and name not in (*readers, *FILE_OPTIONS):
                raise InputError(_no_option(name, [*SETTINGS, *FILE_OPTIONS, *readers]))
            if value is None:
                continue
            if name in readers:
                own[name] = readers[name](name, value)
            elif name == "window":
                of_file[name] = _each(_whole(1))(name, value)
            elif not setting:
                of_file[name] = value
            elif setting.name in settings:
                raise InputError(f"{setting.name} is given twice, once as {name}.")
            else:
                settings[setting.name] = _each(partial(_value_of, setting))(name, value)
        return cls(dataset=dataset, settings=settings, of_file=of_file, **own)

    def __post_init__(self) -> None:
        if self.folds and self.test is not None:
            raise InputError("--folds and --test both give the test rows. Leave out one of them.")
        if self.depth and self.layers:
            raise InputError("Give either --layers or --depth, as in --depth 1-6 --width 100.")
        if self.width and not self.depth:
            raise InputError("--width goes with --depth, as in --depth 1-6 --width 100.")

    @property
    def networks(self) -> Sequence[tuple[int, ...] | None]:
        """None is each recipe's own."""
        stacks: list[Any] = [
            (self.width or _WIDTH,) * min(n, rules.MOST_LAYERS + 1) for n in self.depth
        ]
        return [*map(rules.parse_layers, stacks)] or self.layers or [None]

    @property
    def windows(self) -> Sequence[int | None]:
        """None is the data's own."""
        return self.of_file.get("window", [None])

    @property
    def noises(self) -> Sequence[Noise]:
        return self.label_noise or [Noise()]

    def given(self) -> dict[str, Any]:
        """The data, and the options other than settings that are not at their defaults."""
        values = {f.name: (getattr(self, f.name), f.default) for f in fields(self) if f.metadata}
        own = {name: v for name, (v, usual) in values.items() if v != usual}
        return {"dataset": self.dataset, **self.of_file, **own}


def _value_of(setting: Setting, name: str, value: Any) -> Any:
    """As the type that a flag gives, so that 1 and 1.0 are one run."""
    if name == "balanced" or (value is False and setting.name == "class_weight"):
        value = "balanced" if value else None
    if isinstance(value, str) and "," in value:
        raise InputError(f"Give {name} a list of values, not the text {value!r}.")
    if isinstance(value, dict):
        raise InputError('A sweep weighs classes only as "balanced", or not at all (None).')
    if value is None:
        return None
    check_values({setting.name: value})
    is_switch = setting.rule.switch and value in (True, False)
    return bool(value) if is_switch else setting.rule.parse(str(value))


def _no_option(name: str, known: list[str]) -> str:
    meant = {"random_state": ["seed"], "classification": ["is_regression=False"]}
    likely = meant.get(name) or get_close_matches(name, known, 1)
    return f"{name!r} is not an option." + "".join(f" Is it {near}?" for near in likely)
