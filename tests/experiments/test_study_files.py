import shutil

import pytest

from experiments.__main__ import main
from experiments.jobs import RunnerSettings
from experiments.study.plan import plan_study
from tests.commands.runs import ROOT
from tests.experiments import meeting  # noqa: F401 (registers Meet)
from tests.experiments.commands import study_file
from tests.timed_tasks import BELT, TABLE

CLEAN = """env_name: KuhnPoker
recipes: [generalist, random]
seeds: [1, 2]
settings:
  train_pool_size: 3
grid:
  num_env_steps: [1000, 2000000]
"""
AS_TYPED = """\ufeff# Mine\r
env-name: “KuhnPoker”\r
recipes: generalist, random\r
seeds: 1, 2\r
\r
settings:\r
\t--train-pool-size: "3"\r
grid:\r
\tnum-env-steps:\r
\t- 1e3\r
\t- 2M\r
"""


def jobs(path, **flags):
    return [run.job for run in plan_study(path, path.parent, RunnerSettings(), (), flags)]


def test_a_file_as_people_save_it_gives_the_same_runs(tmp_path):
    (tmp_path / "clean.yaml").write_text(CLEAN)
    (tmp_path / "typed.yaml").write_bytes(AS_TYPED.encode())
    clean = jobs(tmp_path / "clean.yaml")
    assert jobs(tmp_path / "typed.yaml") == clean and len(clean) == 8
    names = ("algo", "num_env_steps", "seed", "train_pool_size", "threads")
    assert [clean[-2].settings[name] for name in names] == ["random", 1000, 2, 3, 1]
    assert clean[-2].folder == tmp_path / "runs" / "random-num_env_steps=1000-seed2"


def test_a_grid_takes_lists_and_files_and_flags_overrule_settings(tmp_path):
    (tmp_path / "pools").mkdir()
    for name in "ab":
        (tmp_path / f"pools/{name}.yaml").write_text("train: [random]\neval: [random]")
    grid = "grid: {hidden_dims: [[4, 4], 8], pool_file: [pools/a.yaml, 'pools\\b.yaml']}"
    found = jobs(study_file(tmp_path, f"settings: {{lr: 0.5}}\n{grid}", "[1]"), lr="0.25")
    assert [job.settings["hidden_dims"] for job in found] == [(4, 4), (4, 4), (8,), (8,)]
    assert {job.settings["lr"] for job in found} == {0.25}
    assert len({job.folder for job in found}) == 4
    assert {job.folder.parent for job in found} == {tmp_path / "runs"}


def test_robots_and_bounds_are_found_beside_the_study(tmp_path):
    pytest.importorskip("mujoco")
    shutil.copy(next(ROOT.glob("environment/legged/**/quadruped.xml")), tmp_path / "mine.xml")
    (tmp_path / "bounds.json").write_text(TABLE.model_dump_json())
    study, common = tmp_path / "study.yaml", "seeds: [1]\nrecipes: [default]"
    study.write_text(f"env_name: LeggedForward\n{common}\nsettings: {{robot: mine.xml}}")
    assert jobs(study)[0].settings["robot"] == str(tmp_path / "mine.xml")
    study.write_text(f"env_name: {BELT}\n{common}\ngrid: {{time_bounds: [bounds.json]}}")
    assert jobs(study, time_mode="punctual")[0].name == "default time_bounds=bounds.json seed1"


def test_the_usage_names_the_installed_command(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["/bin/rapport-experiments"])
    assert main(["--help"]) == 0
    with pytest.raises(SystemExit):
        main(["study", "--help"])
    assert capsys.readouterr().out.count("usage: rapport-experiments ") == 2


def test_the_examples_are_sound(tmp_path):
    assert len(jobs(ROOT / "examples/studies/kuhn.yaml")) == 12
    (pool := tmp_path / "pool.yaml").write_text("train: [random]\neval: [random]")
    found = jobs(ROOT / "examples/studies/co_play.yaml", pool_file=str(pool))
    assert [job.settings["multi_agent"] for job in found] == [1, 2] * 3


@pytest.mark.parametrize(
    ("more", "seeds", "cause"),
    [
        ("setings: {}", "[1]", "Did you mean settings?"),
        ("settings: {lrr: 1}", "[1]", "Did you mean lr?"),
        ("settings: [lr]", "[1]", "setting: value"),
        ("settings: {seed: 1}", "[1]", "as seeds"),
        ("settings: {eval_repeats: 0}", "[1]", "scores every run"),
        ("settings: {cuda: true}", "[1]", "--gpus-per-run"),
        ("settings: {init_from: nowhere}", "[1]", "no run folder or checkpoint"),
        ("settings: {init_from: study.yaml}", "[1]", "not a Rapport checkpoint"),
        ("settings: {eval_episodes: 20000}", "[1]", "10,000 at most"),
        ("settings: {lr: 1}\ngrid: {lr: [1]}", "[1]", "both settings and grid"),
        ("grid: {lr: [0.1, -1]}", "[1]", "lr: -1"),
        ("grid: {lr: [1e-3, '1E-3']}", "[1]", "lr=0.001 twice"),
        ("grid: {lr: 0.1}", "[1]", "needs a list"),
        ("grid: {lr: []}", "[1]", "needs a list"),
        (f"grid: {{lr: {[*range(101)]}, eps: {[*range(100)]}}}", "[1]", "10,100 runs"),
        ("", "3", "one seed or a number of them"),
        ("", "[1, 1]", "lists 1 twice"),
        ("", "[1, -2]", "seeds: entry 2"),
        ("", "[]", "seeds"),
    ],
)
def test_a_mistake_is_found_before_any_run(more, seeds, cause, tmp_path, refusal):
    assert cause in refusal("study", study_file(tmp_path, more, seeds))


@pytest.mark.parametrize(
    ("peer", "cause"),
    [
        ("{checkpoint: gone.pt}", "does not exist"),
        ("{checkpoint: study.yaml}", "not a Rapport checkpoint"),
        ("{chekpoint: a.pt}", "Did you mean checkpoint?"),
        ("no_such_module:play", "no module no_such_module"),
    ],
)
def test_a_mistake_among_the_held_out_peers_is_found_too(peer, cause, tmp_path, refusal):
    (tmp_path / "pool.yaml").write_text(f"train: [random]\neval:\n- {peer}")
    assert cause in refusal("study", study_file(tmp_path, "settings: {pool_file: pool.yaml}"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--seed 3", "chooses it"),
        ("--lr 3", "chooses it"),
        ("--threads 2 --cpus-per-run 3", "only one of them"),
        ("--gpus-per-run 2", "--gpus-per-run"),
    ],
)
def test_flags_that_clash_are_refused(flags, cause, tmp_path, refusal):
    assert cause in refusal("study", study_file(tmp_path, "grid: {lr: [0.1]}"), flags)
