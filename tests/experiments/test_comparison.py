import dataclasses
import json
from itertools import pairwise

import numpy as np
import pytest

from evaluation.report.terms import define
from evaluation.results import Estimate
from evaluation.statistics import interquartile_mean, mean_over_runs, probability_of_improvement
from experiments.comparison.page import Matrix, write_comparison
from experiments.comparison.standings import MEASURES, Comparison
from experiments.jobs import RunnerSettings
from experiments.study.plan import plan_study
from experiments.study.results import conclude_study
from tests.evaluation.test_report_page import browser, keeps_row_names  # noqa: F401
from tests.experiments import meeting  # noqa: F401 (registers Meet)
from tests.experiments.commands import RECIPE, table


def test_known_answers():
    assert interquartile_mean([[-50, 0, 1, 2], [3, 10, 11, 90]]).mean == 4
    assert mean_over_runs([[0, 2], [10]]).mean == 5.5
    assert probability_of_improvement([[1, 2, 3]], [[2, 0]]).mean == 4.5 / 6


def test_runs_are_resampled_and_compared_within_their_strata():
    assert mean_over_runs([[0, 0], [10, 10]]) == Estimate(5, 5, 5)
    assert mean_over_runs([[0, 0, 10, 10]]) == Estimate(5, 0, 10)
    assert probability_of_improvement([[1, 2], [11, 12]], [[0, 0], [10, 9]]) == Estimate(1, 1, 1)


def test_an_interval_has_the_width_that_theory_gives():
    strata = np.random.default_rng(0).normal([[0], [50]], [[1], [3]], (2, 200))
    found, error = mean_over_runs(strata), np.sqrt(strata.var(1).sum() / 200) / 2
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.06)


NAME = "=<b>$x^$"


@pytest.fixture(scope="module")
def concluded(tmp_path_factory):
    """A study whose scores are its seeds, plus 10 at one grid point and 1 for one recipe."""
    folder = tmp_path_factory.mktemp("study")
    for name in (NAME, "plain"):
        (folder / f"{name}.yaml").write_text(RECIPE.read_text())
    study = {"env_name": "Meet", "recipes": ["plain.yaml", f"{NAME}.yaml"], "seeds": [1, 2]}
    (folder / "study.yaml").write_text(json.dumps(study | {"grid": {"lr": [1, 11]}}))
    runs = plan_study(folder / "study.yaml", folder, RunnerSettings(), (), {})
    for run in runs:
        is_marked = run.method.recipe == NAME
        score = run.job.settings["seed"] + run.job.settings["lr"] - 1 + is_marked
        run.job.prepare_folder()
        run.job.write("metrics.jsonl", {"step": 5, "train/return": score})
        scores = {"return": dataclasses.asdict(Estimate(score, 0, 99)), "pool": "eval", "notes": []}
        scores["env_name"] = "Meet"
        run.job.write("evaluation.json", scores | {"privileged_history": is_marked})
    conclude_study(runs, {}, folder)
    return folder


def test_the_tables_have_each_run_each_method_and_each_recipe_over_the_grid(concluded):
    rows = table(concluded / "results.csv")
    assert [float(row["return"]) for row in rows] == [1, 11, 2, 12, 2, 12, 3, 13]
    assert [rows[-1][name] for name in ("recipe", "seed", "lr")] == [f"'{NAME}", "2", "11.0"]
    found = {
        (row["method"], row["statistic"], row["rival"]): float(row["value"])
        for row in table(concluded / "summary.csv")
    }
    marked = f"'{NAME} (privileged history)"
    assert found["plain lr=11.0", "mean", ""] == 11.5
    assert found["plain", "mean", ""] == found["plain", "interquartile_mean", ""] == 6.5
    assert found[marked, "chance_of_beating", "plain"] == 3.5 / 4
    assert found["plain", "chance_of_beating", marked] == 0.5 / 4


def test_pairs_are_counted_until_there_are_enough_runs():
    few = Comparison.of("return", {"a": [[1, 2], [5, 6]], "b": [[0, 1], [9, 9]]})
    assert few.head_to_head("a", "b") == ("3 of 8 pairs", "1 tied")
    assert "4 of 8 pairs (1 tied)" in str(few) and "%" not in str(few)
    enough = Comparison.of("return", {"a": [[1] * 10], "b": [[0] * 10]})
    assert enough.head_to_head("a", "b") == ("100.0%", "100 of 100 pairs")


def test_every_measure_has_a_definition():
    assert set(MEASURES.values()) < set(define(MEASURES, titles=MEASURES))


def test_the_worst_peer_is_the_lowest_that_is_known_unless_all_are_equal():
    values = np.array([[2, 1, 1], [np.nan, 3, 2], [4, 4, np.nan], [np.nan] * 3])
    is_worst = Matrix("return", list("abcd"), list("xyz"), values).is_worst
    assert np.argwhere(is_worst).tolist() == [[0, 1], [0, 2], [1, 2]]


def test_the_report_shows_names_as_text_and_fits_a_phone(concluded, browser):  # noqa: F811
    page, messages = browser.new_page(offline=True, viewport={"width": 380, "height": 700}), []
    page.on("console", lambda message: messages.append(message.text))
    page.goto((concluded / "report.html").as_uri())
    best = page.locator("#scores tbody tr").first.inner_text().split()
    assert best[:6] == [NAME, "lr=11.0", "(privileged", "history)", "2", "12.5"]
    head_to_head = page.inner_text("#chances")
    assert "4 of 4 pairs" in head_to_head and "too few runs" in head_to_head
    assert "%" not in head_to_head and page.locator("figure svg").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 380 and not messages


def test_on_a_phone_a_cross_play_is_a_table_that_can_be_read(tmp_path, browser):  # noqa: F811
    agents, peers = [f"agent {n}" for n in range(6)], [f"peer {n}" for n in range(12)]
    matrix = Matrix("expected_return", agents, peers, 1 - np.eye(6, 12, 1))
    close = {name: [[-0.175 + 0.0038 * n]] for n, name in enumerate(agents)}
    comparison = Comparison.of("expected_return", close)
    heading = {"kind": "cross-play", "game": "Meet", "conditions": ""}
    write_comparison(tmp_path / "report.html", heading, [comparison], [], None, [matrix])
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "report.html").as_uri())
    chart, heat = page.locator("#cross-play svg"), page.locator(".heat")
    assert chart.is_visible() and not heat.is_visible() and not chart.locator("image").count()
    assert "each agent's worst peer" in chart.text_content()
    assert "Expected return" in page.locator("dt").all_inner_texts()
    ticks = [tick.bounding_box() for tick in page.locator("#scores text", has_text="0.1").all()]
    assert len(ticks) > 2 and all(a["x"] + a["width"] < b["x"] for a, b in pairwise(ticks))
    page.set_viewport_size({"width": 390, "height": 700})
    assert heat.is_visible() and not chart.is_visible() and keeps_row_names(page, ".heat .scroll")
    worst = heat.locator(".worst").evaluate_all(
        """cells => cells.map(cell => [
          cell.cellIndex, cell.parentElement.cells[0].innerText, cell.innerText,
          parseFloat(getComputedStyle(cell).fontSize) >= 12,
        ])"""
    )
    assert worst == [[n, f"peer {n}", "0.00", True] for n in range(1, 7)]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
