import dataclasses
import json

import numpy as np
import pytest

from evaluation.results import Estimate
from evaluation.statistics import interquartile_mean, mean_over_runs, probability_of_improvement
from experiments.jobs import RunnerSettings
from experiments.study.plan import plan_study
from experiments.study.results import conclude_study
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


def test_the_report_shows_names_as_text_and_fits_a_phone(concluded):
    from tests.evaluation.test_report_page import CHROMIUM, QUIET, playwright

    if not CHROMIUM:
        pytest.skip("there is no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        flags = [f"--disable-{feature}" for feature in QUIET]
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags)
        page, messages = browser.new_page(offline=True, viewport={"width": 380, "height": 700}), []
        page.on("console", lambda message: messages.append(message.text))
        page.goto((concluded / "report.html").as_uri())
        best = page.locator("#scores tbody tr").first.inner_text().split()
        assert best[:6] == [NAME, "lr=11.0", "(privileged", "history)", "2", "12.5"]
        assert "87.5%" in page.inner_text("#chances") and page.locator("figure svg").count() == 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 380 and not messages
        browser.close()
