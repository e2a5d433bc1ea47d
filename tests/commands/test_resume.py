import random
import shutil

import numpy as np
import pytest

from learning.checkpoints.run_folder import read_metrics
from tests.commands.runs import (
    KUHN,
    QUICK,
    SHORT,
    checkpoint_names,
    contents,
    outside,
    rewrite,
    same,
    same_weights,
    saved,
    scores_logged,
    start_process,
    steps_logged,
)
from tests.outside_envs import Constant

# Rollouts of 30 steps end inside the second 40-step episode of a period.
PACE = (
    f"--env-name Overcooked --recipe paper {QUICK} --train-pool-size 3 --num-processes 3 "
    "--num-steps 30 --pre-hidden-dims 8 --post-hidden-dims 8 --latent-dim 4 --eval-interval 0 "
    "--policy-cls-warmup-steps 90 --normalize-obs --normalize-reward --use-linear-lr-decay "
    "--lr-decay-steps 1000"
)


def test_four_updates_equal_two_and_a_resume_in_a_new_process(train):
    whole = train(PACE, "--num-env-steps 360", into="whole")
    halves = train(PACE, "--num-env-steps 180", into="halves")
    midway = saved(halves)
    episode, tokens_seen = midway["collector"]["player"]["places"][[1, 3]]
    assert episode.all() and tokens_seen.all()

    process = start_process("--resume", halves, "--num-env-steps 360")
    assert process.wait(120) == 0, process.communicate()[1]
    first, second = saved(whole), saved(halves)
    assert "obs_moments.mean" in first["policy"] and not same(midway["policy"], first["policy"])
    for part in ("config", "policy", "objectives", "algorithm", "collector", "random"):
        assert same(first[part], second[part]), part
    assert scores_logged(whole) == scores_logged(halves)
    assert read_metrics(halves)[-1]["optimiser/lr"] == pytest.approx(1e-3 * (1 - 270 / 1000))


def test_the_seed_decides_the_weights_and_validation_does_not(train):
    line = f"{KUHN} --num-env-steps 64"
    never = train(line, "--eval-interval 0", into="never")
    often = train(line, "--eval-interval 16", into="often")
    assert all("validation/return" in line for line in read_metrics(often))
    assert same_weights(never, often)
    assert not same_weights(never, train(line, "--eval-interval 0 --seed 2", into="other"))


def test_so_too_where_an_environment_draws_from_the_global_generators(train, monkeypatch):
    monkeypatch.setattr(Constant, "pay", lambda *_: np.random.random() + random.random())
    line = f"{outside('Constant')} --use-dummy-vec-env --num-env-steps 48"
    never = train(line, "--eval-interval 0", into="never")
    assert same_weights(never, train(line, "--eval-interval 16", into="often"))


def test_a_chosen_checkpoint_continues_exactly_in_a_new_folder(train, refusal):
    whole = train(KUHN, "--num-env-steps 64 --eval-interval 0 --save-interval 32", into="whole")
    chosen, before = whole / "checkpoints" / "step_32.pt", contents(whole)
    assert "needs a new --run-dir" in refusal("--resume", chosen)
    assert "needs a new --run-dir" in refusal("--resume", chosen, "--run-dir", whole)
    branch = train("--resume", chosen, into="branch")
    assert same_weights(whole, branch) and scores_logged(whole) == scores_logged(branch)
    assert "already holds a run" in refusal("--resume", chosen, "--run-dir", branch)
    assert contents(whole) == before


def test_steps_logged_after_the_last_checkpoint_are_not_logged_twice(train):
    run = train(KUHN, "--num-env-steps 64 --eval-interval 0 --save-interval 32")
    shutil.copy(run / "checkpoints" / "step_32.pt", run / "checkpoints" / "latest.pt")
    with (run / "metrics.jsonl").open("a") as log:
        log.write('{"step": 80, "cut sh')
    train("--resume", run)
    assert steps_logged(run) == [16, 32, 48, 64]


def test_a_resume_may_lengthen_a_run_and_change_how_it_is_watched(train):
    run = train(SHORT)
    train("--resume", run, "--num-env-steps 96 --log-interval 32 --save-interval 96 --seed 1")
    assert steps_logged(run) == [16, 32, 64, 96]
    assert checkpoint_names(run) == {"latest", "step_96"}
    assert "num_env_steps: 96" in (run / "config.yaml").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lr 0.1", "--lr cannot change"),
        ("--buffer-size 9", "--buffer-size cannot change"),
        ("--recipe paper", "--recipe cannot be given"),
        ("--num-env-steps 16", "has taken 32 already"),
        ("--early-stop-patience 2", "no validation"),
    ],
)
def test_other_changes_are_refused(train, refusal, flags, message):
    run = train(SHORT)
    before = contents(run)
    assert message in refusal("--resume", run, flags)
    assert contents(run) == before


def test_an_edited_config_counts_as_flags(train, refusal, capsys):
    run = train(SHORT, "--save-interval 16 --lr 0.5")
    written = (file := run / "config.yaml").read_text()
    for old, new, cause in [
        ("\nlr: 0.5", "\nlr: 0.25", "--lr cannot change"),
        ("\nlr: 0.5", "", "--lr cannot change"),
        ("\nlr: 0.5", "\nlr: 0.5\nnum_env_step: 9", "Did you mean num_env_steps?"),
        ("\nlr: 0.5", "\nlr: [", "line"),
    ]:
        file.write_text(written.replace(old, new))
        before = contents(run)
        for source in ("run", "run/checkpoints/step_16.pt --run-dir other"):
            message = refusal("--resume", source)
            assert "config.yaml was edited" in message and cause in message
        assert contents(run) == before
    longer = written.replace("num_env_steps: 32", "num_env_steps: 48  # More")
    file.write_text(longer.replace("lr: 0.5", "lr: 5e-1"))
    assert saved(train("--resume", run))["step"] == 48
    assert "counts as --num-env-steps." in capsys.readouterr().err
    assert saved(train("--resume run/checkpoints/step_16.pt", into="other"))["step"] == 32


def test_a_run_does_not_go_on_without_its_plugins_settings(train, refusal):
    run = train(SHORT)
    rewrite(run / "checkpoints" / "latest.pt", lambda state: state["config"].update(curiosity=1))
    assert "--curiosity, which is unknown here. Pass the --plugin" in refusal("--resume", run)


def test_init_from_takes_the_weights_and_nothing_else(train, refusal):
    source = train(SHORT, into="source")
    run = train(SHORT, "--seed 5 --num-env-steps 16 --lr 1e-30 --init-from", source)
    assert same_weights(source, run) and steps_logged(run) == [16]
    shutil.rmtree(source)
    train("--resume", run, "--num-env-steps 32")
    assert "other networks" in refusal(SHORT, "--hidden-dims 4 --init-from", run)
    assert "no run folder or checkpoint" in refusal(SHORT, "--init-from", source)
