"""What a grid needs to know of a run, whatever it trains."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

from numpy.typing import NDArray

from dbn.data.dataset import Dataset
from dbn.data.label_noise import Noise

from .planning.folds import Fold
from .planning.splits import Sizes, Split, SplitCode

Record = dict[str, Any]  # a JSON object; `record.RunRecord` is the typed form of a whole run's

_sizes: WeakKeyDictionary[Dataset, dict[Hashable, Sizes]] = WeakKeyDictionary()


class Step(NamedTuple):
    """A piece of training. Runs share it if it and all steps before it have the same identity."""

    identity: Hashable
    function: Callable[[Dataset, Any, int], Any]  # (data, the last step's result, threads)
    work: float
    memory: int


class Result(NamedTuple):
    """What a run's last step returns."""

    outcome: Record  # completes the record
    curves: dict[str, list[float]]
    filters: Any = None  # a grey picture, as uint8
    files: Mapping[str, bytes] = {}  # by their place in a result folder, with {id} for the run's
    obsolete: tuple[str, ...] = ()  # places likewise, of files to remove once the run is stored
    libraries: Mapping[str, str] = {}  # versions, beyond those that every run depends on


@dataclass(frozen=True, kw_only=True)
class Run:
    """A cell of a table, at one seed."""

    dataset: str
    seed: int

    revision: ClassVar[int | None] = None  # of its method, if that is not METHOD_REVISION

    def describe(self, data: Dataset) -> Record:
        """A new record, short of its outcome: all that the result depends on, beside the data."""
        raise NotImplementedError

    def steps(self, data: Dataset) -> list[Step]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class SplitRun(Run):
    """A run on the rows of a split code."""

    split: SplitCode
    stratify: bool = False
    fold: Fold | None = None
    noise: Noise = field(default_factory=Noise)

    @property
    def model_seed(self) -> int:
        """Folds that started from the same weights would share their luck."""
        return self.seed * self.fold.n_folds + self.fold.number - 1 if self.fold else self.seed

    @property
    def row_order(self) -> Hashable:
        """Runs that agree on this have the same test rows, and the same pool."""
        return self.dataset, self.seed, self.stratify, self.split.test, self.fold

    def describe(self, data: Dataset) -> Record:
        sizes = self.sizes(data)
        return {
            "dataset": self.dataset,
            **data.roles,
            "split": str(self.split),
            "seed": self.seed,
            **({"fold": self.fold.number, "folds": self.fold.n_folds} if self.fold else {}),
            "stratify": self.stratify,
            **({"label_noise": str(self.noise)} if self.noise.percent else {}),
            "n_supervised": sizes.supervised,
            "n_unsupervised": sizes.unsupervised,
            "n_test": sizes.test,
        }

    def sizes(self, data: Dataset) -> Sizes:
        """Drawing rows is slow, and only groups and copies make their number depend on the seed."""
        known = _sizes.get(data) or _sizes.setdefault(data, {})
        is_fixed = data.groups is None and data.originals is None
        key = str(self.split), self.stratify, self.fold, is_fixed or (self.seed,)
        if (sizes := known.get(key)) is None:
            sizes = known[key] = Sizes(*map(len, self.rows(data)))
        return sizes

    def rows(self, data: Dataset) -> Split:
        return self.split.rows(data, self.seed, self.stratify, self.fold)

    def targets(self, data: Dataset) -> NDArray[Any]:
        """What a model learns of the S rows. Noise never reaches the test labels."""
        rows = self.rows(data).supervised
        return (
            self.noise.labels(data, self.seed)[rows] if self.noise.percent else data.targets(rows)
        )
