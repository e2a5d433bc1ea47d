import csv
import json
import shlex
import sys

import numpy as np
import pytest
import torch

from evaluation.__main__ import main
from evaluation.training import conclude, validate
from tests.evaluation.agents import saved, untrained, voter
from tests.outside_envs import Constant, gym_name
from tests.tiny_games import LATENT


@pytest.fixture
def run(capsys):
    def run(*words):
        status = main(["run", *map(str, words), "--threads", "1"])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out) if "--json" in words else out

    return run


@pytest.fixture
def folder(tmp_path):
    return saved(voter(eval_repeats=2), tmp_path / "voter")


def test_json_is_one_object(run, folder):
    found = run(folder, "--json", "--repeats", "3", "--episodes=5", "--peers", "1", "2")
    assert found["return"] == found["success"] == {"mean": 0.8, "low": 0.8, "high": 0.8}
    assert [each["success"]["mean"] for each in found["per_episode"]] == [0, 1, 1, 1, 1]
    assert [each["name"] for each in found["per_peer"]] == ["keeps 1", "keeps 2"]
    assert found["per_peer"][0]["by_episode"]["cumulative_return"] == [0, 1, 2, 3, 4]
    assert (found["repeats"], list(found["references"])) == (3, ["random"])
    assert run(folder, "--json", "--no-references")["references"] == {}


def test_what_a_game_prints_stays_out_of_the_json(run, folder, monkeypatch):
    monkeypatch.setattr("tests.tiny_games.Guess.begin_period", lambda *_: print("hello"))
    assert run(folder, "--json")["episodes"] == 4


def test_text_has_episodes_peers_and_references(run, folder):
    lines = [line.split() for line in run(folder).splitlines()]
    assert ["1", "0.333", "0.333", "0.333"] in lines
    assert ["2", "keeps", "2", "0.750", "0.750", "0.750"] in lines
    assert [line[0] for line in lines[-7:-4]] == ["agent", "history", "random"]
    assert len(run(folder, "--episodes", "100").splitlines()) < 28


@pytest.mark.parametrize(("name", "shown"), [("<b>=x", "<b>=x"), ("=x", "'=x"), ('-a,"', "'-a,\"")])
def test_csv_keeps_text_as_text(run, tmp_path, name, shown):
    run(saved(voter(), tmp_path / name), "--repeats", 2, "--csv", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        lines = list(csv.DictReader(file))
    assert {line["run"] for line in lines} == {shown}
    mine = [line for line in lines if (line["player"], line["measure"]) == ("agent", "return")]
    found = {(line["peer"], line["episode"]): float(line["mean"]) for line in mine}
    assert len(found) == (1 + 3) * (1 + 4)
    assert [found[key] for key in [("1", "1"), ("1", ""), ("", "2")]] == [0, 0.75, 1]


def test_a_run_keeps_its_name_within_a_folder_called_checkpoints(run, tmp_path):
    folder = saved(voter(), tmp_path / "checkpoints" / "mine")
    for source in (folder, f"{folder}/checkpoints/latest.pt"):
        run(source, "--repeats", 2, "--csv", tmp_path / "out.csv")
        with (tmp_path / "out.csv").open(newline="") as file:
            assert {line["run"] for line in csv.DictReader(file)} == {"mine"}


def test_latents_load_without_pickle(run, folder, tmp_path):
    run(folder, "--latents", tmp_path / "z.npz", "--latent-periods", 1, "--peers", 2)
    with np.load(tmp_path / "z.npz", allow_pickle=False) as arrays:
        assert arrays["z"].tolist() == [[[0, 0, count] for count in range(4)]]
        assert arrays["peer_names"][arrays["peer"]].tolist() == [["keeps 2"] * 4]


def test_privileged_history_is_marked_everywhere(run, tmp_path, folder):
    spy = untrained("Guess", **LATENT | {"self_action_mode": False, "eval_repeats": 2})
    spy = saved(spy, tmp_path / "spy")
    assert "agent (privileged history)" in run(spy, "--csv", tmp_path / "out.csv")
    assert "privileged history" in (tmp_path / "out.csv").read_text()
    assert run(spy, "--json")["privileged_history"]
    assert "privileged" not in run(folder)


def test_pools_and_game_settings(run, tmp_path):
    trained = untrained("KuhnPoker", joint_training=True, train_pool_size=3, eval_repeats=1)
    folder = saved(trained, tmp_path / "kuhn")

    def peers(*words):
        return [each["name"] for each in run(folder, "--json", *words)["per_peer"]]

    assert peers()[-1].endswith("(eval 9)")
    assert peers("--pool", "train")[-1].endswith("(train 2)")
    assert peers("--pool", "validation", "--validation_pool_size", 2)[-1].endswith("(validation 1)")
    (tmp_path / "pool.yaml").write_text("train: [random]\neval: [random]\n")
    found = run(folder, "--json", "--pool-file", tmp_path / "pool.yaml")
    assert (len(found["per_peer"]), found["headline"], found["success"]) == (1, "return", None)


def test_another_game_with_the_same_spaces(run, tmp_path):
    folder = saved(untrained("CartPole-v1", use_dummy_vec_env=True), tmp_path / "pole")
    words = ["--env-kwargs", "{max_episode_steps: 3}", "--repeats", 2, "--json"]
    assert run(folder, *words)["return"]["mean"] == 3
    with pytest.warns(DeprecationWarning):
        found = run(folder, "--env-name", "CartPole-v0", "--use-dummy-vec-env", *words)
    assert (found["env_name"], found["notes"]) == (
        "CartPole-v0",
        ["The agent was trained on CartPole-v1."],
    )


def test_a_plugin_can_add_a_reference_player(run, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("evaluation.ANALYSES._parts", {})
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "guess_analysis.py").write_text(
        "from evaluation import ANALYSES, Analysis, Contestant\n"
        "class Cheat(Contestant):\n"
        "    def act(self, seen): return seen.peer_id[:, None]\n"
        "@ANALYSES.register('Guess')\n"
        "class Mine(Analysis):\n"
        "    def references(self): return {'cheat': Cheat}\n"
    )
    found = run(folder, "--json", "--plugin", tmp_path / "guess_analysis.py")
    assert found["references"]["cheat"]["return"]["mean"] == 1


def test_threads_and_cuda(folder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert main(["run", folder, "--threads", "3", "--no-cuda"]) == 0
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Give a command"),
        ("rnu", "Did you mean run?"),
        ("run {run}/nothing", "There is no run folder"),
        ("run {run}/checkpoints", "not a run folder"),
        ("run {run} --repets 3", "Did you mean --repeats?"),
        ("run {run} --pool test", "--pool: should be 'eval'"),
        ("run {run} --env-name KuhnPoker", "Guess agent cannot play KuhnPoker.*size of 4"),
        ("run {run} --watch-tower", "--watch-tower is not a setting of Guess"),
        ("run {run} --csv {run}/no/a.csv", "there is no folder"),
        ("run {run} --latents {run}", "it is a folder"),
        ("run {run} --latent-periods 3", "no effect without --latents"),
        ("run {run} --latents {run}/z.npz --latent-periods 0", "above 0"),
    ],
)
def test_mistakes_get_a_message(folder, capsys, words, message):
    assert main([word.format(run=folder) for word in words.split()]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert all(part in err for part in message.split(".*"))


def test_an_export_never_overwrites_a_checkpoint(folder, capsys):
    assert main(["run", str(folder), "--csv", f"{folder}/checkpoints/latest.pt"]) == 2
    assert "must end in .csv" in capsys.readouterr().err


@pytest.mark.parametrize("words", ["--opponent-id 1", "--multi-agent 2", "--train-pool-size 3"])
def test_flags_that_only_shape_training_are_refused(folder, capsys, words):
    assert main(["run", str(folder), *words.split()]) == 2
    assert words.split()[0] in capsys.readouterr().err


def test_training_peers_among_the_held_out_ones_are_counted(run, folder):
    assert "trained against 3 of these 3 peer sets" in run(folder)


def test_new_env_kwargs_join_the_stored_ones(run, tmp_path):
    agent = untrained(gym_name("Constant"), env_kwargs={"length": 7})
    found = run(saved(agent, tmp_path / "a"), "--json", "--env-kwargs", "{ending: terminated}")
    assert found["return"]["mean"] == 7


def test_the_seed_fixes_global_generators_and_validation_has_its_own(run, tmp_path, monkeypatch):
    step = Constant.step
    monkeypatch.setattr(
        Constant, "step", lambda *a: (step(*a)[0], np.random.rand(), True, False, {})
    )
    agent = untrained(gym_name("Constant"))
    words = saved(agent, tmp_path / "a"), "--json", "--repeats", "16"
    score = run(*words)["return"]["mean"]
    assert score == run(*words)["return"]["mean"]
    assert abs(validate(agent, agent.task())["return"] - score) > 1e-4


def test_an_unfinished_run_says_so(run, tmp_path):
    folder = saved(voter(num_env_steps=5000), tmp_path / "early")
    assert "1 of 5,000 training steps" in run(folder, "--repeats", 2)


def test_validation_scores():
    trained = voter()
    expected = {"return": 10 / 12, "success": 10 / 12}
    assert validate(trained, trained.task()) == pytest.approx(expected)


def test_the_conclusion_survives_a_failed_report(tmp_path, capsys, monkeypatch, run):
    def fail(*_):
        raise OSError("no ink")

    monkeypatch.setattr("evaluation.report.write_report", fail, raising=False)
    trained, folder = voter(eval_repeats=2), tmp_path / "my run; $x"
    saved(trained, folder)
    conclude(trained, trained.task(), folder)
    out, err = capsys.readouterr()
    assert "held-out" in out
    assert "warning" in err
    words = shlex.split(out.splitlines()[-1])
    assert words == ["python", "-m", "evaluation", "run", str(folder)]
    assert json.loads((folder / "evaluation.json").read_text()) == run(folder, "--json")
