"""What the measures of `dbn diagnose` mean for the data at hand, and what to try."""

import statistics
from collections.abc import Iterator, Sequence

from dbn.study.record import Runs
from dbn.study.report.summaries import grouped
from dbn.study.tracks.dbn.gains import gains

# Rules of thumb, from the diagnoses in docs/results/theory.md.
_POOR_RESIDUAL = 0.6
_LEAD_KEPT = 0.5  # of the pretrained start's lead in the own residual
_FEW_DIRECTIONS = 0.5  # times a random start's effective rank
_STEADIER = 0.8  # times the instability that it is compared with


def advice(records: Runs) -> list[str]:
    """A paragraph for each link in the argument, from the runs that are finished."""
    done = [run for run in records if run.get("accuracy") is not None]
    cells = [
        grouped(runs, lambda run: bool(run.n_pretrained))
        for _, runs in sorted(grouped(done, lambda run: run["n_supervised"]).items())
    ]
    if not (pairs := [(cell[True], cell[False]) for cell in cells if len(cell) == 2]):
        return []
    return [
        _on_accuracy(done),
        *_on_residuals(pairs),
        _on_rank(*pairs[0]),
        _on_stability(*pairs[0]),
    ]


def _mean(runs: Runs, key: str) -> float:
    return float(statistics.mean(run[key] for run in runs))


def _on_accuracy(records: Runs) -> str:
    found = gains(records).values()
    verdicts = {gain.verdict for gain in found}
    if any(gain.has_too_few for gain in found):
        return "Accuracy: so few seeds cannot tell a gain from chance. Try --repeats 5."
    if "hurts" in verdicts:
        return (
            "Accuracy: pretraining hurts, at least with some numbers of labels. Try dbn run, which "
            "also rescales the pretrained weights of a table's network, and fewer layers."
        )
    if "helps" in verdicts:
        return "Accuracy: pretraining helps. To gain more, try --recipe semi in dbn run."
    return (
        "Accuracy: no clear difference, so the stack has found little that the labels do not "
        "teach. Try fewer --labels, or more --repeats for a small gain."
    )


def _on_residuals(pairs: Sequence[tuple[Runs, Runs]]) -> Iterator[str]:
    first = pairs[0][0][0]
    if first.get("temperature", 1) != 1:  # the first runs had no such setting
        yield "Residual: it means nothing here, since --temperature rescales the encoder alone."
        return
    before, of_random = (_mean(runs, "own_residual_before") for runs in pairs[0])
    opening = f"Residual: the pretrained stack loses {before:.0%} of its input"
    if before > _POOR_RESIDUAL or before >= of_random:
        yield (
            f"{opening}, so fine-tuning starts with little of it. Try wider or fewer --layers, or "
            "more --cd-epochs. Columns that are unrelated to each other cannot be compressed."
        )
        return
    yield f"{opening}, and a random one {of_random:.0%}. So its features hold most of the data."
    for runs, _ in pairs:
        after = _mean(runs, "own_residual_after")
        if after - before > _LEAD_KEPT * (of_random - before):
            yield (
                f"Movement: with {runs[0]['n_supervised']} labels, fine-tuning overwrites most of "
                f"that, and the residual grows to {after:.0%}. With enough labels that does no "
                f"harm. To keep more, try --radius {_mean(runs, 'moved_1') / 2:.2g}."
            )
            return
    if first.get("radius") is None:
        yield (
            "Movement: fine-tuning keeps most of that, so the network rests on the pretrained "
            "features. To change its accuracy, change those: by --layers, or by more rows in U."
        )


def _on_rank(pretrained: Runs, random: Runs) -> str:
    ours, theirs = _mean(pretrained, "rank_before"), _mean(random, "rank_before")
    opening = f"Rank: the pretrained layers pass about {ours:.0f} directions of the input"
    if ours < _FEW_DIRECTIONS * theirs:
        return (
            f"{opening}, and random ones {theirs:.0f}, so a class that differs in a faint one is "
            "hidden. Try more --cd-epochs, or on measurements --damping 0."
        )
    return f"{opening}, and random ones {theirs:.0f}. So the stack has not collapsed."


def _on_stability(pretrained: Runs, random: Runs) -> str:
    """With the fewest labels, where it matters most. The tuned figure is of one pair, and noisy."""
    ours, theirs = (_mean(runs, "instability_frozen") for runs in (pretrained, random))
    opening = (
        f"Stability: with frozen layers, replacing one of {pretrained[0]['n_supervised']} labelled "
        f"rows moves the output weights by {ours:.2g}, and from a random start by {theirs:.2g}."
    )
    if ours < _STEADIER * theirs:
        return f"{opening} So pretraining steadies them, as the theory says."
    return (
        f"{opening} So pretraining does not steady them. If results vary too much with the "
        f"labelled rows, try --output-penalty {10 * pretrained[0]['output_penalty']:g}."
    )
