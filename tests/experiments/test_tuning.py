"""Settings are chosen on validation peers, with equal budgets, before any evaluation."""

import json
import math
import shutil
import signal

import pytest

import rapport
from experiments.comparison.ranking import ranked
from experiments.jobs import Job, RunnerSettings, Stopped
from experiments.records import read_record
from experiments.study import study as study_module
from experiments.study.file import StudyFile
from experiments.study.plan import Planner
from experiments.study.space import Range, read_space
from tests.commands.runs import ROOT
from tests.experiments import meeting  # noqa: F401 (registers the games)
from tests.experiments.commands import RECIPE, run, table

pytest.importorskip("optuna")
pytestmark = pytest.mark.usefixtures("without_pages")

SHORT = {"num_env_steps": 384, "eval_interval": 0, "validation_repeats": 16}
LR = {"low": 1e-4, "high": 1, "log": True}


def study_file(folder, recipes=("a",), **keys):
    for name in recipes:
        (folder / f"{name}.yaml").write_text(RECIPE.read_text())
    content = {"env_name": "Mislead", "recipes": [f"{name}.yaml" for name in recipes], "seeds": [1]}
    (folder / "study.yaml").write_text(json.dumps(content | keys))
    return folder / "study.yaml"


def pools_met(folder):
    lines = (folder / "log.txt").read_text().splitlines()
    return {line.split()[4] for line in lines if line.startswith("a peer of the")}


@pytest.mark.parametrize(
    ("scores", "order"),
    [
        ({"a": (0.5, 9), "b": (0.6, 1)}, "ba"),
        ({"a": (0.59, 9), "b": (0.6, 1), "c": (0.57, 20)}, "abc"),
        ({"a": (0.04, 1), "b": (0, 2)}, "ba"),
        ({"a": (0.04, 1), "b": (0, 2), "c": (0.05, 0)}, "acb"),
        ({"a": (0, 5), "b": (0.02, 3), "c": (0.3, 0)}, "cab"),
    ],
)
def test_success_ranks_unless_it_is_tied_or_near_zero(scores, order):
    means = {name: {"success": s, "return": r} for name, (s, r) in scores.items()}
    assert "".join(ranked(means)) == order


def test_trials_never_meet_an_evaluation_peer_and_the_choice_is_validations(tmp_path, capsys):
    tuning = {"trials": 5, "space": {"lr": [1e-9, 0.3]}, "steps": "75%"}
    file = study_file(tmp_path, settings=SHORT | {"eval_interval": 192}, tuning=tuning)
    folder = tmp_path / "out"
    assert run("study", file, "--run-dir", folder) == 0
    trials = sorted(folder.glob("tuning/*/"))
    assert [each.name for each in trials] == ["a-trial1-seed1000", "a-trial2-seed1000"]
    assert [pools_met(each) for each in trials] == [{"train", "validation"}] * 2
    assert "eval" in pools_met(folder / "runs/a-seed1"), "the witness would have noticed"

    best, other = table(folder / "tuning.csv")
    assert (best["settings"], other["settings"]) == ("lr=0.3", "lr=1e-09")
    assert float(best["validation_success"]) > 0.8 > float(other["validation_success"])
    (scored,) = table(folder / "results.csv")
    assert float(scored["success"]) < 0.15, "the other trial would have scored a third"
    assert (scored["seed"], scored["step"], scored["pool"]) == ("1", "384", "eval")
    assert read_record(trials[0] / "evaluation.json")["step"] == 288
    assert "lr=0.3" in capsys.readouterr().out

    for each in trials:
        shutil.rmtree(each)
    (again,) = rapport.study(file, run_dir=folder).rows
    assert again["success"] == float(scored["success"]) and not any(folder.glob("tuning/*/"))
    assert table(folder / "tuning.csv") == [best, other]


def test_a_grid_is_ranked_on_validation_also_in_a_folder_that_never_played_it(tmp_path, capsys):
    file = study_file(tmp_path, settings=SHORT, grid={"lr": [1e-9, 0.3]})
    folder = tmp_path / "out"
    assert run("study", file, "--run-dir", folder) == 0
    idle, learned = rows = table(folder / "results.csv")
    assert float(idle["success"]) > float(learned["success"])
    assert (idle["chosen"], learned["chosen"]) == ("False", "True")
    assert table(folder / "summary.csv")[0]["method"] == "a lr=0.3"
    assert table(folder / "tuning.csv")[0]["settings"] == "lr=0.3"

    result = folder / learned["run"] / "result.json"
    result.write_text(json.dumps({"scoring": {"eval_repeats": 30}, "own_partners": {}}))
    metrics = result.with_name("metrics.jsonl").read_bytes()
    assert run("study", file, "--run-dir", folder) == 0 and table(folder / "results.csv") == rows
    assert result.with_name("metrics.jsonl").read_bytes() == metrics, "it did not train again"


class Pretend:
    """Scores jobs by a formula whose best lr is 0.002, in place of training them."""

    def __init__(self, monkeypatch, tmp_path):
        self.rounds, self.stop_at, self.fails, self.home = [], None, lambda job: False, tmp_path
        monkeypatch.setattr("experiments.commands.study.run_jobs", self.run_jobs)
        monkeypatch.setattr(study_module, "conclude_study", lambda *_: "")
        monkeypatch.setattr(
            Job, "scores", lambda job: {"validation": {"return": self.score(job.settings)}}
        )

    def score(self, settings):
        return -abs(math.log10(settings["lr"] / 0.002)) + settings["seed"]

    def run_jobs(self, jobs, runner):
        if len(self.rounds) == self.stop_at:
            raise Stopped(signal.SIGTERM)
        self.rounds.append(jobs)
        for job in jobs:
            job.folder.mkdir(parents=True, exist_ok=True)
        return {job.folder: "It diverged." for job in jobs if self.fails(job)}

    def study(self, tuning, out="out", flags="", **keys):
        self.rounds = []
        file = study_file(self.home, tuning=tuning, **keys)
        return run("study", file, "--run-dir", self.home / out, flags)

    def record(self, out="out", name="a"):
        return read_record(self.home / out / f"tuning/{name}.json")


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    return Pretend(monkeypatch, tmp_path)


def test_each_method_searches_its_own_space_with_the_same_budget(pretend):
    spaces = {"b": {"num_epochs": {"low": 2, "high": 5}, "hidden_dims": [[4], [4, 4]]}}
    tuning = {"trials": 5, "seeds": [7, 9], "round_size": 2, "space": {"lr": LR}, "spaces": spaces}
    assert pretend.study(tuning, recipes="ab", seeds=[1, 2]) == 0
    *trials, scored = pretend.rounds
    assert [len(jobs) for jobs in trials] == [8, 8, 4]
    assert {(j.scored_on, j.settings["seed"]) for jobs in trials for j in jobs} == {
        ("validation", 7),
        ("validation", 9),
    }
    for name, epochs, layers in (("a", {1}, {(8,)}), ("b", {2, 3, 4, 5}, {(4,), (4, 4)})):
        own = [job.settings for jobs in trials for job in jobs if job.name.startswith(name)]
        assert len({(each["lr"], each["hidden_dims"]) for each in own}) == 5
        assert own[0]["lr"] == 0.03, "the first trial keeps the recipe's value"
        assert {each["num_epochs"] for each in own} <= epochs
        assert {each["hidden_dims"] for each in own} <= layers
        best = max(own, key=lambda each: pretend.score(each | {"seed": 0}))
        for job in (job for job in scored if job.name.startswith(name)):
            assert job.scored_on == "eval" and job.settings["seed"] in (1, 2)
            assert all(
                job.settings[key] == best[key] for key in ("lr", "num_epochs", "hidden_dims")
            )
    first = pretend.record()["trials"][0]["validation"]["return"]
    assert first == pytest.approx(8 - math.log10(15)), "the mean of its seeds"


def test_the_search_closes_in_on_the_best():
    from experiments.study.sampler import propose

    space, tried = {"x": Range(0.0, 1.0, False)}, []
    for seed in range(30):
        tried.append(propose(space, sorted(tried, key=lambda p: abs(p["x"] - 0.2)), [], seed))
    # Random draws would land here a fifth of the time, and a search for the worst never.
    assert sum(abs(params["x"] - 0.2) < 0.1 for params in tried[10:]) >= 12


def test_a_stopped_or_extended_search_equals_an_unbroken_one(pretend, capsys):
    tuning = {"trials": 6, "round_size": 2, "space": {"lr": LR}}
    assert pretend.study(tuning, "whole") == 0
    pretend.stop_at = 1
    assert pretend.study(tuning | {"trials": 3}) == 128 + signal.SIGTERM
    assert not (pretend.home / "out/runs").exists()
    capsys.readouterr()
    assert pretend.study(tuning, flags="--dry-run") == 0
    assert "6 trials of 1 seed and 1,920 steps, 2 done" in capsys.readouterr().out
    pretend.stop_at = None
    assert pretend.study(tuning) == 0 and pretend.record() == pretend.record("whole")


def test_the_terms_of_a_search_cannot_change_nor_its_budget_once_it_is_scored(pretend, capsys):
    tuning = {"trials": 2, "space": {"lr": LR}}
    assert pretend.study(tuning) == 0
    before = pretend.record()
    for changes, flags, cause in (
        ({"trials": 3}, "", "tuning after seeing the test"),
        ({"trials": 1}, "", "tuning after seeing the test"),
        ({"space": {"lr": [0.1, 0.2]}}, "", "another search space"),
        ({"seeds": [5]}, "", "another list of seeds"),
        ({}, "--gamma 0.5", "another --gamma"),
    ):
        assert pretend.study(tuning | changes, flags=flags) == 2
        assert cause in capsys.readouterr().err and pretend.record() == before
    assert pretend.study(tuning, seeds=[1, 2]) == 0
    assert [[job.name for job in jobs] for jobs in pretend.rounds] == [["a seed1", "a seed2"]]


def test_a_failed_trial_is_spent_and_a_method_with_no_other_is_left_out(pretend, capsys):
    tuning = {"trials": 2, "space": {"lr": [0.002, 0.03]}}
    pretend.fails = lambda job: job.name.startswith("b") or job.settings["lr"] == 0.002
    assert pretend.study(tuning, recipes="ab") == 1
    assert [(job.name, job.settings["lr"]) for job in pretend.rounds[-1]] == [("a seed1", 0.03)]
    assert "Every trial of b failed, so it is left out: It diverged." in capsys.readouterr().err
    pretend.fails = lambda job: False
    assert pretend.study(tuning, recipes="ab") == 0
    assert [job.settings["lr"] for job in pretend.rounds[-1]] == [0.03, 0.002]


def test_validation_peers_that_also_score_are_named(pretend, capsys):
    for game, warns in (("Mislead", False), ("Meet", True)):
        assert (
            pretend.study({"trials": 1, "space": {"lr": LR}}, "o", "--dry-run", env_name=game) == 0
        )
        assert ("3 of the 3 evaluation peer sets" in capsys.readouterr().err) == warns


def test_a_grid_warns_of_a_peer_that_chooses_and_scores_under_two_names(tmp_path, capsys):
    pool = {"train": ["random"], "validation": [{"random": True, "name": "one"}]}
    pool["eval"] = [{"random": True, "name": "other"}]
    for grid in ({"lr": [0.1, 0.2]}, {}):
        file = study_file(tmp_path, settings={"pool_file": pool}, grid=grid)
        assert run("study", file, "--run-dir", tmp_path / "out", "--dry-run") == 0
        assert ("1 of the 1 evaluation peer sets" in capsys.readouterr().err) == bool(grid)


def test_a_range_is_read_as_its_setting_is_and_drawn_values_are_short():
    steps = {"low": "1k", "high": "2M", "log": True}
    space = read_space({"ent_coef_decay_steps": steps, "gamma": {"low": 0, "high": 1}})
    assert space["ent_coef_decay_steps"] == Range(1000, 2_000_000, True)
    assert space["ent_coef_decay_steps"].is_whole and not space["gamma"].is_whole
    assert Range(1e-4, 1.0, True).rounded(0.00123456) == 0.00123
    assert Range(0.99, 0.999, False).rounded(0.9954321) == 0.99543


@pytest.mark.parametrize(
    ("tuning", "keys", "cause"),
    [
        ({"seeds": [1]}, {}, "seed 1 both tunes and scores"),
        ({"seeds": 3}, {}, "one seed or a number of them"),
        ({"trials": 0}, {}, "tuning: trials"),
        ({"trials": 10_000}, {}, "10,001 runs"),
        ({"spase": {}}, {}, "Did you mean space?"),
        ({"space": {}}, {}, "a.yaml has nothing to search"),
        ({"spaces": {"aa": {"lr": LR}}}, {}, "aa is not among the recipes"),
        ({"spaces": {"a": {"lrr": LR}}}, {}, "Did you mean lr?"),
        ({"space": {"lr": 0.1}}, {}, "a list of choices"),
        ({"space": {"lr": {"low": 0.1}}}, {}, "or a range"),
        ({"space": {"lr": {"low": 1, "high": 0.1}}}, {}, "below high"),
        ({"space": {"lr": LR | {"low": 0}}}, {}, "above 0"),
        ({"space": {"lr": [0.1, 0.2, -1]}}, {}, "lr: -1"),
        ({"space": {"lr": ["1e-3", 0.001]}}, {}, "lr lists 0.001 twice"),
        ({"space": {"gamma": {"low": 0.5, "high": 2}}}, {}, "gamma: 2"),
        ({"space": {"num_epochs": {"low": 1, "high": 2.5}}}, {}, "whole number"),
        ({"space": {"act_func": LR}}, {}, "not a number"),
        ({"space": {"num_env_steps": [96, 192]}}, {}, "the same budget"),
        ({"space": {"player_id": [0, 1]}}, {}, "trials cannot be compared"),
        ({}, {"settings": {"lr": 1}}, "both settings and a search space"),
        ({}, {"grid": {"gamma": [1]}}, "one of grid and tuning"),
        ({}, {"settings": {"opponent_id": 0, "opponent_pool": "eval"}}, "an evaluation peer"),
    ],
)
def test_a_mistake_is_found_before_any_trial(tuning, keys, cause, tmp_path, refusal):
    file = study_file(tmp_path, tuning={"trials": 2, "space": {"lr": LR}} | tuning, **keys)
    assert cause in refusal("study", file)


def test_unequal_budgets_and_flags_that_are_searched_are_refused(tmp_path, refusal):
    file = study_file(tmp_path, "ab", tuning={"trials": 2, "space": {"lr": LR}})
    assert "searches it" in refusal("study", file, "--lr 0.1")
    (tmp_path / "b.yaml").write_text("extends: a.yaml\nnum_env_steps: 96")
    assert "a trial of a has 1,920 steps, and one of b 96" in refusal("study", file)


def test_the_example_is_sound(tmp_path):
    path = ROOT / "examples/studies/tuned.yaml"
    planner = Planner(StudyFile.load(path), path, tmp_path, RunnerSettings(), (), {})
    assert study_module.Study(planner).describe(has_folder=False).count("8 trials") == 4
