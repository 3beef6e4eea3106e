import csv
import itertools
import json

import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from scipy import stats

from skin_tf.errors import UserError
from skin_tf.evaluation.metrics import Outcomes
from skin_tf.report.comparison import Trial, write_comparison
from skin_tf.report.comparison_plot import plot_comparison


def trial(model, mistakes, seed=0, speed=10.0, documents=100, encoder="tiny"):
    targets = np.eye(2, dtype=np.int8)[np.arange(documents) % 2]
    predicted = targets.copy()
    predicted[:mistakes] ^= 1
    outcomes = Outcomes(targets, predicted * 0.8 + 0.1, predicted, ["a", "b"], False)
    return Trial(model, seed, outcomes, speed, 600.0, 2**30, encoder)


def models(folder):
    return json.loads((folder / "comparison.json").read_text())["models"]


def test_seeds_are_averaged_and_a_small_lead_is_called_noise(tmp_path):
    trials = [trial("bert", 40), trial("skin", 8), trial("head_tail", 13), trial("skin", 12, 1, speed=30.0)]
    table = write_comparison(trials, tmp_path)

    skin, close, far = models(tmp_path)
    assert (skin["model"], skin["accuracy"], skin["documents_per_second"]) == ("skin", 0.9, 20)
    assert skin["seeds"] == [{"seed": 0, "score": 0.92}, {"seed": 1, "score": 0.88}]
    assert [far["low"], far["high"]] == pytest.approx(
        stats.binom.ppf([0.025, 0.975], 100, 0.6) / 100, abs=0.021
    )
    assert close["p_value"] == pytest.approx(2 / 2**5, abs=0.01)  # They differ on five documents.
    assert far["p_value"] == pytest.approx(2 / 10_000)  # The least possible, doubled by Holm's correction.

    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:5]]
    assert [row[0] for row in cells] == ["skin", "head_tail", "bert"]
    assert [row[3].split(" (")[0] for row in cells] == ["best, lead within noise", "within noise", "worse"]
    assert cells[0][4:] == ["0.900", "0.900", "0.020", "20", "10 min", "1.00 GiB", "2 (0.880 to 0.920)"]
    assert (tmp_path / "comparison.md").read_text() == table
    assert imread(tmp_path / "comparison.png").std() > 0
    assert len(list(tmp_path.iterdir())) == 4


def test_multi_label_is_ranked_by_micro_f1(tmp_path):
    outcomes = Outcomes([[1, -1], [1, 0]], [[0.9, 0.9], [0.2, 0.2]], [[1, 1], [0, 0]], ["a", "b"], True)
    table = write_comparison([Trial("linear", 0, outcomes, 900.0, 3.0, 10**8, "")], tmp_path)
    (only,) = models(tmp_path)
    assert (only["micro_f1"], only["auroc"], only["p_value"]) == (pytest.approx(2 / 3), None, None)
    assert "Micro-F1" in table and "noise" not in table


def test_names_stay_text(tmp_path):
    table = write_comparison([trial(r"$\bad$", 5, encoder="=1+1|<b>")], tmp_path)
    assert r"=1+1\|\<b\>" in table
    with (tmp_path / "comparison.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["encoder"], row["accuracy"]) == ("'=1+1|<b>", "0.95")


def test_trials_that_cannot_be_compared_are_refused(tmp_path):
    with pytest.raises(UserError, match="no models"):
        write_comparison([], tmp_path)
    with pytest.raises(UserError, match="different documents"):
        write_comparison([trial("skin", 1), trial("bert", 1, documents=50)], tmp_path)
    assert not list(tmp_path.iterdir())


def test_twelve_crowded_labels_do_not_overlap():
    rows = [
        {
            "model": f"unrolled_transformer_{index}",
            "accuracy": 0.7 + index / 1000,
            "low": 0.67,
            "high": 0.74,
            "documents_per_second": [1, 1.1, 500][index % 3],
            "against_best": "worse",
        }
        for index in range(12)
    ]
    figure = plot_comparison(rows, "accuracy")
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(label) for label in figure.axes[0].texts]  # Without the leader lines.
    assert len(boxes) == 12
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_labels_leave_out_settings_unless_they_tell_models_apart(tmp_path):
    titles = ["linear", "cnn:max_segments=8", "bert:dropout=0", "bert:dropout=0.3"]
    write_comparison([trial(title, mistakes) for mistakes, title in enumerate(titles)], tmp_path)
    labels = [label.get_text() for label in plot_comparison(models(tmp_path), "accuracy").axes[0].texts]
    assert labels == ["linear", "cnn (tiny)", "bert:dropout=0", "bert:dropout=0.3"]
