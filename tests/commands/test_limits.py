"""What cannot work is refused before a run folder is made."""

import psutil
import pytest
import torch

import train as command
from environment import UserError
from environment.common.errors import exit_status
from environment.vector.game_env import GameEnv
from evaluation import OnlineSettings
from learning import Trained, Trainer, configure
from learning.config import memory
from tests.commands.runs import (
    ADAPTING,
    KUHN,
    PLAIN,
    SHORT,
    contents,
    outside,
    rewrite,
    saved,
    steps_logged,
    words,
)

LATENT = f"{KUHN} {ADAPTING} --no-joint-training"
GRID = f"--env-name Overcooked --obs-type grid {PLAIN}"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{KUHN} --history-size 20000", "--history-size): in evaluation"),
        (f"{SHORT} --eval-episodes 20000 --eval-repeats 1", "10,000 at most, not 20,000"),
        (f"{KUHN} --validation-pool-size 1000 --history-size 3000", "2,000 at most"),
        (f"{KUHN} --eval-pool-size 1000 --eval-repeats 1M", "the limit is 100,000."),
        (f"{KUHN} --validation-repeats 1e12", "beyond the limit of 1,000,000."),
        (f"{KUHN} --num-mini-batch 1e9", "--num-mini-batch: 1,000,000,000 is beyond"),
        (f"{KUHN} --entropy-coef 1e39", "beyond the limit of 1e12."),
        (f"{KUHN} --reward-terms luck --reward-weights -1e39", "beyond the limit of 1e12."),
        (f"{LATENT} --quantize-latent 1e9", "--quantize-latent: "),
        (f"{LATENT} --quantize-latent 1M --latent-dim 1M", "GB of memory"),
        (f"{LATENT} --encoder-base tf --tf-n-layers 1e6", "beyond the limit of 100."),
        (f"{GRID} --hidden-channels 300k 300k 1", "GB of memory"),
        ("--env-name MPE --horizon 1e12", "--horizon: "),
        (f"{KUHN} --reward-terms luk --reward-weights 1", "no 'luk'. Did you mean luck?"),
        (f"{GRID} --costs straying", "--costs: the environment reports no 'straying'"),
        (f"{KUHN} --time-mode fastest --step-seconds 1", "--instability-signal: "),
    ],
)
def test_it_is_refused_at_once(refusal, tmp_path, line, message):
    assert message in refusal(line)
    assert not list(tmp_path.iterdir())


def test_configuring_plays_no_step(monkeypatch):
    monkeypatch.setattr(GameEnv, "step", None)
    assert configure("CartPole-v1", costs="cost", best_metric="success")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--costs cost", "--costs: the environment reported no 'cost'"),
        ("--reward-terms a --reward-weights 1", "--reward-terms: the environment reported no 'a'"),
        ("--save-partial-ckpt 2", "--save-partial-ckpt: this environment reports no success"),
    ],
)
def test_what_only_play_can_show_is_refused_at_the_first_rollout_and_frees_the_folder(
    train, capsys, tmp_path, flags, message
):
    line = f"{outside('Cue')} --num-env-steps 16 --eval-interval 0"
    assert command.main(words(line, flags, "--run-dir", tmp_path / "run")) == 2
    printed = capsys.readouterr()
    assert message in printed.err and "--resume" not in printed.out
    assert not contents(tmp_path)
    train(line, into="run")


def test_a_lack_of_success_that_shows_later_stops_the_run_and_keeps_its_training(refusal, tmp_path):
    line = f"--env-name Pendulum-v1 {PLAIN} --num-steps 80 --num-env-steps 640 --eval-interval 0"
    folder = tmp_path / "run"
    assert "reports no success" in refusal(line, "--save-partial-ckpt 2 --run-dir", folder)
    assert saved(folder)["step"] == 2 * 240  # Its episodes take 200 steps.
    assert command.main(words("--resume", folder)) == 0


def test_a_lack_of_success_does_not_wait_for_the_teachers_to_finish():
    pool = {"train": [{"random": True, "name": name} for name in "ab"], "eval": ["random"]}
    flags = {"pool_file": pool, "num_processes": 2, "num_steps": 8, "threads": 1}
    flags |= {"env_kwargs": {"max_cycles": 2}, "best_metric": "success"}
    trainer = Trainer(configure("pettingzoo:pettingzoo.classic.rps_v2", **flags))
    with pytest.raises(UserError, match="reports no success"):
        trainer.update()
    assert trainer.trains_teachers


def test_what_can_work_is_not_refused():
    flags = {"history_size": 20_000, "max_grad_norm": 1e30, "reward_terms": "luck"}
    assert configure("KuhnPoker", "pace", **flags, eval_episodes=100, train_pool_size=1000)
    assert configure("KuhnPoker", "pace", **flags, eval_interval=0, eval_repeats=0)
    assert configure("Overcooked", multi_agent=2, costs="straying")


def test_evaluation_has_the_same_limits():
    with pytest.raises(UserError, match="--repeats: .* beyond the limit"):
        OnlineSettings.read({"repeats": "1e12"})


def test_a_stored_run_is_not_held_to_the_limits_but_its_changes_are(train, refusal):
    folder = train(SHORT)
    rewrite(folder / "checkpoints/latest.pt", lambda state: state["config"].update(eps=1e20))
    (folder / "config.yaml").unlink()
    assert Trained.load(folder).config.to_dict()["eps"] == 1e20
    assert "beyond the limit" in refusal("--resume", folder, "--eval-repeats 1e12")
    train("--resume", folder, "--num-env-steps 48")
    assert steps_logged(folder) == [16, 32, 48]


def test_the_memory_check_can_be_turned_off(train, refusal, monkeypatch):
    monkeypatch.setattr(memory, "_host_bytes", lambda: 0)
    assert "pass --no-memory-check" in refusal(SHORT)
    assert steps_logged(train(SHORT, "--no-memory-check")) == [16, 32]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="the system has no ulimit -v")
def test_the_memory_that_there_is_follows_ulimit(monkeypatch):
    used = psutil.Process().memory_info()
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (used.vms + 10**8, -1))
    assert memory.memory_bytes(torch.device("cpu")) == pytest.approx(used.rss + 10**8, rel=0.05)


def test_the_estimate_covers_a_transformers_measured_peak_over_long_episodes():
    sizes = {"train_pool_size": 8, "num_processes": 8, "num_steps": 950, "num_mini_batch": 2}
    config = configure("MPE", "pace", encoder_base="tf", horizon=1000, history_size=2, **sizes)
    assert 1 < memory.estimate_bytes(config, config.task().spec) / 1.22e9 < 1.5


def fail(error):
    raise error


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: bytearray(2**60),
        lambda: fail(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")),
    ],
)
def test_a_failed_allocation_is_a_message(capsys, allocate):
    assert exit_status(allocate) == 2
    assert capsys.readouterr().err.startswith("error: Out of memory.")


def test_other_errors_keep_their_traceback():
    with pytest.raises(RuntimeError):
        exit_status(lambda: torch.zeros(2) @ torch.zeros(3))
