"""The agents that ship with the project, and the studies behind its tables."""

import json
import re
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from benchmarks import comparison
from evaluation import OnlineSettings, online_test
from evaluation.__main__ import main as evaluate
from experiments.study.file import StudyFile
from experiments.study.folder import read_table
from learning import Trained, configure
from learning.files import checkpoint

AGENTS = Path(__file__).parents[1] / "rapport" / "agents"
SHARED = ("num_env_steps", "hidden_dims", "gamma", "history_size", "normalize_obs")
AIDS = ("advice_coef", "desire_share", "visit_reward_coef", "reward_terms")


@pytest.mark.parametrize(
    ("name", "measure", "without_adapting"),
    [("overcooked", "success", 0.5), ("kuhn", "expected_return", 0.035), ("mpe", "return", -4.4)],
)
def test_a_shipped_agent_beats_what_can_be_had_without_adapting(name, measure, without_adapting):
    trained = Trained.load(name)
    assert checkpoint.locate(name).samefile(AGENTS / f"{name}.pt")
    result = online_test(trained, OnlineSettings(repeats=10, references=False))
    assert result.scores[measure].overall.low > without_adapting and not trained.is_privileged


@pytest.mark.parametrize("study", comparison.SHOWN)
def test_a_published_study_gives_its_methods_the_same_steps_and_no_aid(study):
    file = StudyFile.load(comparison.STUDIES / f"{study}.yaml")
    configs = [configure(file.env_name, each, **file.settings).to_dict() for each in file.recipes]
    assert len({repr([config[name] for name in SHARED]) for config in configs}) == 1
    assert not any(config.get(name) for config in configs for name in AIDS)
    assert "| new |" in comparison.with_table(comparison.renewed_page(), study, "| new |\n")
    if (kept := comparison.RESULTS / study).exists():
        runs = {(row["recipe"], int(row["seed"])) for row in read_table(kept / "results.csv")}
        assert runs == set(product(file.recipes, file.seeds))
        trials = Counter(row["recipe"] for row in read_table(kept / "tuning.csv"))
        assert trials == dict.fromkeys(file.recipes, file.tuning.trials)


def test_the_comparisons_page_shows_the_tables_that_are_kept():
    assert comparison.PAGE.read_text(encoding="utf-8") == comparison.renewed_page()


def test_a_table_is_made_from_a_studys_files(tmp_path):
    for name in comparison.COPIED:
        (tmp_path / name).touch()
    (tmp_path / "results.csv").write_text("recipe,seed,return\na,1,-0.5\na,2,1.5\n")
    (tmp_path / "summary.csv").write_text(
        "measure,method,statistic,value,low,high\nreturn,a,mean,0.5,-0.5,1.5\nsuccess,a,mean,0,0,0\n"
    )
    scores = "a,1,1,-2\na,1,2,0\na,1,1,0\na,1,2,0\na,2,1,0\na,2,2,3\n"
    (tmp_path / "episodes.csv").write_text(f"method,seed,episode,return\n{scores}")
    comparison.keep_tables(tmp_path, tmp_path / "kept", "return")
    table = comparison.table(tmp_path / "kept", "return", digits=1)
    assert table.endswith("| `a` | −0.5 | 1.5 | **0.5** [−0.5, 1.5] | −0.5 | 1.5 |\n")
    page = "<!-- python -m benchmarks.comparison: mpe -->\n{}\n| another table |\n"
    assert comparison.with_table(page.format("| old |\n"), "mpe", table) == page.format(table)


def test_the_shipped_drawer_agent_keeps_a_schedule(capsys):
    flags = "--finish-in 7 --fresh-starts --deterministic --repeats 4 --no-references --json"
    assert evaluate(["run", "drawer", *flags.split()]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["success"]["mean"] == 1
    assert scores["duration"]["mean"] == pytest.approx(7, rel=0.15)


def test_the_shipped_quadruped_crosses_the_gaps_that_it_sees(capsys):
    def scores(flags=""):
        assert evaluate(f"run gaps --repeats 4 --no-references --json {flags}".split()) == 0
        return json.loads(capsys.readouterr().out)

    seeing, misled = scores(), scores("--forward-window 19.6 21.6 1.5")
    assert seeing["gaps_crossed"]["mean"] >= 5 > 2 > misled["gaps_crossed"]["mean"]
    assert seeing["crossing_rate"]["mean"] >= 0.8


def test_a_shipped_agent_is_filmed_in_the_task_that_the_flags_ask_for(tmp_path, capsys):
    def frames(ratio):
        flags = f"--time-ratio {ratio} --deterministic --scale 0.25 --out"
        assert evaluate(["render", "drawer", *flags.split(), str(tmp_path / "a.gif")]) == 0
        return int(re.search(r"(\d+) frames", capsys.readouterr().out)[1])

    assert frames(0.5) / frames(1) == pytest.approx(2, rel=0.2)
    assert evaluate(["render", "kuhn", "--time-ratio", "1"]) == 2
