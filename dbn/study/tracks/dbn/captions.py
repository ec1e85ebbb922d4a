"""What a table says above and below its figures."""

from dbn.study.metrics import METRICS
from dbn.study.record import Runs
from dbn.study.report.departures import departures
from dbn.study.report.summaries import describe_repeats

from .axes import axes_of, dbn_runs, row_of
from .gains import twins


def caption_of(records: Runs, metric: str) -> str:
    runs, axes = dbn_runs(records), axes_of(records)
    first = runs[0]
    facts = [first["dataset"], *([f"target {first['target']}"] if "target" in first else [])]
    facts += [f"recipe {first['recipe']}"] * ("recipe" not in axes)
    facts += [f"α={first['alpha']}"] * ("alpha" not in axes and "alpha" in first.changed_keys)
    facts += [_layers_words(runs)] * (bool(axes) and "layers" not in axes)
    facts += departures(runs, without=axes)
    is_official = not (first.split.test or first.get("test_file") or "folds" in first)
    facts += ["separate test set"] * is_official
    return f"Test {METRICS[metric].title}: {', '.join(facts)}; {describe_repeats(runs)}"


def _layers_words(runs: Runs) -> str:
    """Recipes that are compared may each have their own."""
    of_recipe = {run["recipe"]: run["layers"] for run in runs}
    if len(set(of_recipe.values())) == 1:
        return f"layers {runs[0]['layers']}"
    return "layers " + " and ".join(f"{sizes} under {name}" for name, sizes in of_recipe.items())


def shape_of(records: Runs) -> str:
    """What a grid's runs multiply out from."""
    runs, counts = dbn_runs(records), {"splits": len({*map(row_of, records)})}
    for key in axes_of(runs):
        counts[f"values of {key.replace('_', ' ')}"] = len({run.settings[key] for run in runs})
    counts |= {"seeds": len({run["seed"] for run in runs}), "folds": runs[0].get("folds", 1)}
    factors = " × ".join(f"{count} {name}" for name, count in counts.items() if count > 1)
    baselines = ", ".join(dict.fromkeys(run["model"] for run in records if not run.is_dbn))
    return f"DBNs: {factors or 'one'}." + f" Baselines: {baselines}." * bool(baselines)


def notes_on(records: Runs) -> list[str]:
    runs, notes = dbn_runs(records), []
    extra = max(run["top_epochs"] for run in runs)
    if extra and any(run.settings["top_epochs"] and not run["top_epochs"] for run in runs):
        is_alike = len({run["top_epochs"] for run in runs} - {0}) == 1
        notes.append(
            f"Runs with every layer pretrained have {'up to ' * (not is_alike)}{extra} more "
            "supervised epochs, on the output layer alone."
        )
        if any(run["top_epochs"] > run.get("epochs", extra) for run in runs):
            notes[-1] += " That is most of their training. To compare alike, add --top-epochs 0."
    if "jackknife" in runs[0] and len({run["seed"] for run in runs}) > 1:
        notes.append(
            "Every seed is tested on the same rows, so ± shows only the luck of training."
            + " To see how periods differ, use --folds 5." * ("order" in runs[0])
        )
    if "window" in axes_of(runs) and len(runs) < len(records):
        notes.append("The baselines have the longest window.")
    semi = [run for run in runs if run.get("self_training")]
    if n_plain := sum(run.get("self_trained") is False for run in semi):
        notes.append(
            f"In {n_plain} of {len(semi)} runs, neighbouring rows were a poor guide to held-out "
            "labels, so semi fine-tuned as standard does."
        )
    if n_constant := sum(bool(run.get("is_constant")) for run in runs):
        notes.append(
            f"In {n_constant} of {len(runs)} runs, the network gives every training row the same "
            "output. It has learned nothing."
        )
    if len({bool(run.n_pretrained) for run in semi}) > 1 and not twins(semi):
        notes.append(
            "Under semi the U rows also teach, so a code without them says nothing of pretraining. "
            "For a verdict, add --pretrain-layers all,0."
        )
    return notes


def what_else_differs(records: Runs) -> list[str]:
    """Between the runs with and without pretraining."""
    pairs = [pair for cell in twins(records).values() for pair in cell]
    if not (mixed := [(a, b) for a, b in pairs if a.get("fitted_on") != b.get("fitted_on")]):
        return []
    note = "Scaling, encoding and units are fitted on U with pretraining, and on S without."
    for key, words in [("chosen_visible_units", "units"), ("n_features", "features in use")]:
        if n_unlike := sum(a.get(key) != b.get(key) for a, b in mixed):
            note += f" The {words} differ in {n_unlike} of {len(mixed)} pairs."
    return [f"{note} For the gain of pretraining alone, add --pretrain-layers all,0."]
