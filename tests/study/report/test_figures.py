"""What a paper needs of a figure."""

import numpy as np
import pytest
from commands import QUICK, dbn
from matplotlib.backends.backend_agg import FigureCanvasAgg

from dbn.study.record import RunRecord
from dbn.study.report.style import ONE_COLUMN, TWO_COLUMNS, for_print
from dbn.study.store import Store
from dbn.study.tracks.dbn.figures import figures_of
from dbn.study.tracks.dbn.maps import gain_map


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    line = "sweep penbased --split S01-U03-T05,S01-T05,S03-U03-T05,S03-T05 --momentum 0,0.9"
    dbn(f"{line} --layers 5,5-4 --repeats 4 --baselines svc {QUICK} --l2 1 --out", folder)
    return Store(folder)


@pytest.fixture(scope="module", params=[ONE_COLUMN, TWO_COLUMNS])
def figures(store, request):
    with for_print():
        found = {name: f for name, _, f in figures_of(*store.views(), store, request.param) if f}
        for figure in found.values():
            FigureCanvasAgg(figure).draw()
            assert figure.get_figwidth() == request.param
    return found


def test_nothing_is_clipped(figures):
    assert list(figures) == ["labels", "depth", "momentum", "gain", "curves", "confusion"]
    for name, figure in figures.items():
        assert (figure.get_tightbbox().min >= -0.01).all(), name
        assert (figure.get_tightbbox().max <= figure.get_size_inches() + 0.01).all(), name


def test_panels_share_axes_and_have_words_for_titles(figures):
    panels = figures["momentum"].axes
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in panels}) == 1
    assert " ".join(panels[1].get_title().split()) == "1% labelled, layers 5-4"


def test_baselines_are_on_the_dbns_axes(figures, store):
    runs = [r for r in store.views()[0].records if (r["model"], r["split"]) == ("SVC", "S01-T05")]
    level = figures["momentum"].axes[0].lines[-1].get_ydata()[0]
    assert level == pytest.approx(100 * np.mean([run["accuracy"] for run in runs]))
    assert {len(axes.containers) for axes in figures["labels"].axes} == {3}


def test_no_two_error_bars_are_in_one_place(figures):
    places = [x for bars in figures["labels"].axes[0].containers for x in bars[0].get_xdata()]
    assert len(set(places)) == 6


def test_epochs_are_whole(figures):
    assert all(tick % 1 == 0 for axes in figures["curves"].axes for tick in axes.get_xticks())


@pytest.mark.parametrize(
    ("gain", "noise", "is_strong"), [(0.0019, 0.01, False), (0.0019, 0, False), (0.2, 0, True)]
)
def test_only_a_clear_and_large_gain_is_dark(store, gain, noise, is_strong):
    (view,) = store.views()

    def accuracy(run):
        return 0.7 + bool(run.get("pretrain_layers")) * (
            gain + (noise + 1e-5) * (-1) ** run["seed"]
        )

    records = [RunRecord(run, accuracy=accuracy(run)) for run in view.records]
    (picture,) = gain_map(view._replace(records=records)).axes[0].images
    darkest = picture.to_rgba(picture.get_array())[..., :3].mean(axis=-1).min()
    assert (darkest < 0.5) == is_strong
