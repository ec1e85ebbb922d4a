"""What a diagnosis found, in sentences."""

from dbn.study.metrics import METRICS
from dbn.study.report.findings import finding
from dbn.study.store import View
from dbn.study.tracks.dbn.gains import gains


def findings_of(view: View) -> list[str]:
    found = gains(view.records).values()
    return [finding("Pretraining", found, METRICS["accuracy"])] if found else []
