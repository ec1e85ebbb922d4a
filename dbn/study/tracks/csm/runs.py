"""A run of the CSM study: one ResNet, trained at one λ."""

import io
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from dbn.backends.cuda.device import memory_errors
from dbn.csm import ResNet
from dbn.csm import network_files as files
from dbn.csm.batches import Images
from dbn.csm.checkpoints import Checkpoint
from dbn.csm.resnet import usual_stem
from dbn.csm.trainer import Settings, Trainer
from dbn.csm.training import forward_work, train
from dbn.data.dataset import Dataset, RowNumbers
from dbn.data.images import image_shape, images_of
from dbn.data.label_noise import Noise
from dbn.data.named.catalogue import catalogue
from dbn.errors import InputError
from dbn.study.run import Record, Result, Run, Step
from dbn.study.store import identified

from . import CHECKPOINT, FEATURES, NETWORK

_HELD_OUT = 0.2  # of the training set for validation, and of all rows if there is no test set
_SPLITTING = 0  # a branch of the seed
_BYTES_PER_FLOP = 0.1  # of a batch's activations, roughly


class Rows(NamedTuple):
    training: RowNumbers
    validation: RowNumbers
    test: RowNumbers


@dataclass(frozen=True, kw_only=True)
class CSMRun(Run):
    revision = 1  # a change to the DBNs must not cost anyone their ResNets

    model: str = "preact18"
    weight: float = 1.0
    noise: Noise = field(default_factory=Noise)
    train_percent: float = 100
    targets: str | None = None  # None is the labels, or under noise the predictions
    stem: str | None = None
    width: float = 1.0
    epochs: int = Settings.epochs
    batch_size: int = Settings.batch_size
    learning_rate: float = Settings.learning_rate
    flip: bool | None = None  # None is on, except for a named data set of digits
    crop: bool = True
    images: int | None = None  # use only this many of the training set
    test_images: int | None = None
    threads: int = 1  # torch's sums depend on it, so it is a setting of the run
    device: str = "cpu"
    folder: Path | None = None  # for checkpoints

    def describe(self, data: Dataset) -> Record:
        rows, network, settings = self.rows(data), self._network(data), self._settings(data)
        record = {
            "track": "csm",
            "dataset": self.dataset,
            "model": self.model,
            "lambda": float(self.weight),
            "noise": str(self.noise),
            "train_percent": float(self.train_percent),
            "seed": self.seed,
            "csm_targets": settings.targets if self.weight else None,
            **{name: network[name] for name in ("stem", "width")},
            **{name: getattr(settings, name) for name in ("epochs", "batch_size", "learning_rate")},
            **{"flip": settings.flip, "threads": self.threads, "device": self.device},
            **({} if self.crop else {"crop": False}),  # so that stored runs keep their ids
            "n_supervised": len(rows.training),
            "n_unsupervised": 0,
            "n_validation": len(rows.validation),
            "n_test": len(rows.test),
        }
        return {**record, "departures": self._departures(data)}

    def steps(self, data: Dataset) -> list[Step]:
        if checkpoint := self._checkpoint(data):
            checkpoint.read()  # a foreign or damaged one is refused before any training
        rows, flops = self.rows(data), self._flops(data)
        work = (
            self.epochs * flops * (3 * len(rows.training) + len(rows.validation) + len(rows.test))
        )
        memory = 3 * data.X.nbytes + round(_BYTES_PER_FLOP * flops * self.batch_size)
        return [Step(repr(self.describe(data)), self.evaluate, work, memory)]

    def rows(self, data: Dataset) -> Rows:
        """For one seed, every λ, model, share and noise has the same validation and test rows."""
        rng, n_rows = np.random.default_rng([_SPLITTING, self.seed]), len(data.y)
        pool = rng.permutation(n_rows - data.n_separate_test)
        if data.n_separate_test:
            test = len(pool) + rng.permutation(data.n_separate_test)
        else:
            test, pool = np.split(pool, [round(_HELD_OUT * n_rows)])
        pool = pool[: self.images]
        validation, training = np.split(pool, [round(_HELD_OUT * len(pool))])
        training = training[: round(len(training) * self.train_percent / 100)]
        if len(training) < 2 or not len(validation) or not len(test):
            raise InputError(
                f"That leaves {len(training)} training, {len(validation)} validation and "
                f"{len(test)} test images. Use more images, or a larger training share."
            )
        return Rows(training, validation, test[: self.test_images])

    def parts(self, data: Dataset) -> list[Images]:
        """Training, validation and test images. Noise never reaches the test labels."""
        rows, noisy = self.rows(data), self.noise.labels(data, self.seed)
        labels = noisy, noisy, data.y.astype(np.int64)
        return [Images(images_of(data, r), y[r]) for r, y in zip(rows, labels, strict=True)]

    def evaluate(self, data: Dataset, nothing: None, n_threads: int) -> Result:
        torch.set_num_threads(self.threads)
        network, (training, validation, test) = self._build(data), self.parts(data)
        found = train(
            network, training, validation, test, self._settings(data), self._checkpoint(data)
        )
        outcome = {
            "accuracy": found.curves["test"][found.best_epoch - 1],
            "validation_accuracy": found.curves["validation"][found.best_epoch - 1],
            "best_epoch": found.best_epoch,
            "last_accuracy": found.curves["test"][-1],
            "last_training_accuracy": found.curves["training"][-1],
            "classes": list(data.class_names or map(str, range(_n_classes(data)))),
            "image_shape": list(image_shape(data)),
            "seconds": round(found.seconds, 3),
        }
        labels = test.labels[: len(found.features)]
        np.savez(features := io.BytesIO(), features=found.features, labels=labels)
        contents = {NETWORK: files.as_bytes(found.network), FEATURES: features.getvalue()}
        return Result(
            outcome,
            found.curves,
            files=contents,
            obsolete=(CHECKPOINT,),
            libraries={"torch": str(torch.__version__)},
        )

    @memory_errors()
    def work_per_second(self, data: Dataset) -> float:
        """From a short trial."""
        torch.set_num_threads(self.threads)
        n_batches = 20 if self.device == "cuda" else 1
        rows = np.arange(n_batches * self.batch_size) % len(data.y)
        images = Images(images_of(data, rows), data.y[rows])
        trainer = Trainer(self._build(data), images, self._settings(data))
        for _ in range(2):  # the first warms up
            start = time.perf_counter()
            trainer.epoch(self.learning_rate, np.random.default_rng(0))
        return 3 * self._flops(data) * len(rows) / (time.perf_counter() - start)

    def _network(self, data: Dataset) -> dict[str, Any]:
        sizes = {"n_classes": _n_classes(data), "channels": image_shape(data)[0]}
        stem = self.stem or usual_stem(self.model)
        return {"model": self.model, **sizes, "stem": stem, "width": float(self.width)}

    def _build(self, data: Dataset) -> ResNet:
        return ResNet(**self._network(data), seed=self.seed % 2**63)

    def _flops(self, data: Dataset) -> float:
        return forward_work(tuple(self._network(data).items()), image_shape(data))

    def _settings(self, data: Dataset) -> Settings:
        names = ("weight", "epochs", "batch_size", "learning_rate", "crop", "device", "seed")
        entry = catalogue().get(data.name)
        return Settings(
            **{name: getattr(self, name) for name in names},
            targets=self.targets or ("predictions" if self.noise.percent else "labels"),
            flip=(not entry or entry.may_be_mirrored) if self.flip is None else self.flip,
        )

    def _checkpoint(self, data: Dataset) -> Checkpoint | None:
        if not self.folder:
            return None
        record = identified(self, data)
        return Checkpoint(self.folder / CHECKPOINT.format(id=record.pop("id")), record)

    def _departures(self, data: Dataset) -> list[str]:
        """How this run falls short of the paper's protocol, in words."""
        paper = CSMRun(dataset=self.dataset, seed=self.seed, model=self.model, noise=self.noise)
        ours, theirs = (run._network(data) | vars(run._settings(data)) for run in (self, paper))
        names = ("epochs", "width", "stem", "batch_size", "learning_rate", "flip", "crop")
        found = [
            f"{name.replace('_', ' ')} {ours[name]}" for name in names if ours[name] != theirs[name]
        ]
        if (self.targets == "labels") == bool(self.noise.percent) and self.targets and self.weight:
            found.append(f"CSM on {self.targets}")
        entry = catalogue().get(data.name)
        n_used = sum(map(len, replace(self, train_percent=100).rows(data)))
        if n_used < (n_whole := entry.rows if entry else len(data.y)):
            found.append(f"{n_used:,} of {n_whole:,} images")
        return found


def _n_classes(data: Dataset) -> int:
    return max(2, int(data.y.max()) + 1)
