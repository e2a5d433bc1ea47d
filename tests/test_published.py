"""The agents that ship with the project, and the studies behind its tables."""

from pathlib import Path

import pytest

from benchmarks import comparison
from evaluation import OnlineSettings, online_test
from experiments.jobs import RunnerSettings
from experiments.study.plan import plan_study
from learning import Trained
from learning.files import checkpoint

AGENTS = Path(__file__).parents[1] / "rapport" / "agents"
SHARED = ("num_env_steps", "hidden_dims", "lr", "gamma", "normalize_obs", "all_has_all_time_steps")
AIDS = ("advice_coef", "desire_share", "visit_reward_coef", "reward_terms", "reward_weights")
AIDS += ("advice_signal", "advice_decay_steps", "reward_scale", "entropy_coef", "ent_coef_final")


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
def test_a_published_study_treats_its_methods_alike_and_lists_them_all(study, tmp_path):
    runs = plan_study(comparison.STUDIES / f"{study}.yaml", tmp_path, RunnerSettings(), (), {})
    assert len({repr([run.job.settings[name] for name in SHARED + AIDS]) for run in runs}) == 1
    page = comparison.PAGE.read_text(encoding="utf-8")
    table = page.split(f"comparison {study} -->")[1].split("\n\n")[0]
    assert {line.split("`")[1] for line in table.splitlines()[3:]} == {r.method.name for r in runs}


def test_a_table_is_made_from_a_studys_files(tmp_path):
    for seed, first, last in ((1, -1, 0), (2, 0, 3)):
        (tmp_path / str(seed)).mkdir()
        episodes = ", ".join(f'{{"return": {{"mean": {each}}}}}' for each in (first, last))
        (tmp_path / str(seed) / "evaluation.json").write_text(
            f'{{"return": {{"mean": {(first + last) / 2}}}, "per_episode": [{episodes}]}}'
        )
    (tmp_path / "results.csv").write_text("recipe,seed,run\na,1,1\na,2,2\n")
    (tmp_path / "summary.csv").write_text(
        "measure,method,statistic,value,low,high\nreturn,a,mean,0.5,-0.5,1.5\nsuccess,a,mean,0,0,0\n"
    )
    table = comparison.table(tmp_path, "return", digits=1)
    assert table.endswith("| `a` | −0.5 | 1.5 | **0.5** [−0.5, 1.5] | −0.5 | 1.5 |\n")
    page = "<!-- python -m benchmarks.comparison mpe -->\n{}\n| another table |\n"
    assert comparison.with_table(page.format("| old |\n"), "mpe", table) == page.format(table)
