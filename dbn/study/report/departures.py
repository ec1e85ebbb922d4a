"""What sets a run apart from a plain one of its recipe or protocol, in words."""

from collections.abc import Collection, Iterable, Iterator

from dbn.study.record import RunRecord

OF_THE_ROWS = {
    "dropped": "without {}",
    "categorical": "categorical {}",
    "group": "grouped by {}",
    "window": "window {}",
    "stride": "stride {}",
    "horizon": "horizon {}",
    "spectrum": "spectra",
    "summary": "summarised",
    "order": "tested on later rows, by {}",
    "shuffle": "shuffled",
    "test_file": "tested on {}",
    "stratify": "stratified",
}


def departures(runs: Iterable[RunRecord], without: Collection[str] = ()) -> list[str]:
    """α is not among them, since it names a cell."""
    return list(dict.fromkeys(text for run in runs for text in _of_one(run, {"alpha", *without})))


def _of_one(run: RunRecord, without: Collection[str]) -> Iterator[str]:
    yield from run.get("departures", ())  # a ResNet's are stored, since they need its data
    for key in run.changed_keys:
        if key not in without:
            name, value = key.replace("_", " "), run.settings[key]
            yield name if value is True else f"no {name}" if value is False else f"{name} {value}"
    if run.label_noise != "none" and "label_noise" not in without:
        yield f"label noise {run.label_noise}"
    for name, words in OF_THE_ROWS.items():
        if name not in without and (value := run.get(name)):
            yield words.format(" + ".join(value) if isinstance(value, list) else value)
