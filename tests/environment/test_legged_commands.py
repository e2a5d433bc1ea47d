"""Training, scoring and watching a legged agent."""

import json
import sys

import numpy as np
import pygame
import pytest
import torch

import train
from environment import UserError
from environment.legged import LeggedForward
from evaluation.__main__ import main
from evaluation.render import PAINTERS
from evaluation.render.raster import rasterise
from learning import Run, Trainer, configure
from learning.checkpoints.run_folder import read_metrics
from learning.checkpoints.trained import Trained
from learning.storage.rollout import RolloutStorage
from tests.commands.runs import same_weights
from tests.environment.tasks import task
from tests.environment.test_legged import put, started
from tests.environment.test_legged_robots import walker
from tests.evaluation.agents import saved, score, untrained
from tests.evaluation.test_render import frames, texts

TINY = "--num-env-steps 96 --num-processes 4 --num-steps 12 --num-mini-batch 2 --hidden-dims 8"
TINY += " --horizon 10 --eval-repeats 0 --validation-repeats 1 --threads 1"


def trained_in(folder, *flags):
    words = ["--env-name", "LeggedForward", "--run-dir", str(folder), *TINY.split(), *flags]
    assert train.main(words) == 0
    assert all(weight.isfinite().all() for weight in Trained.load(folder).policy.parameters())
    return list(read_metrics(folder))


@pytest.mark.parametrize("recipe", ["default", "full", "gaps"])
def test_each_recipe_trains_and_logs_the_signals(tmp_path, recipe):
    first = trained_in(tmp_path / "run", "--recipe", recipe)[0]
    assert first["signal/position_z"] == pytest.approx(0.45, abs=0.05)
    assert first["signal/reward_control"] < 0 == first["signal/blow_up"]
    assert ("curriculum/level" in first) == ("signal/gap_crossed" in first) == (recipe == "gaps")


def test_blow_ups_in_training_are_counted_and_leave_the_weights_finite(tmp_path):
    lines = trained_in(tmp_path / "run", "--robot", wild_robot(tmp_path))
    assert lines[-1]["signal/blow_up"] > 0.5


def wild_robot(folder):
    (folder / "wild.xml").write_text(walker('<motor joint="{}" gear="1e7"/>'))
    return str(folder / "wild.xml")


def test_the_measures_of_a_known_flight(monkeypatch):
    """Thrown at 10 m/s from 3 m: it clears the first gap, and is below its range at step 45."""
    reset = LeggedForward.reset

    def throw(game, rows):
        reset(game, rows)
        game.physics.qpos[rows, 2], game.physics.qvel[rows, 0] = 3, 10

    monkeypatch.setattr(LeggedForward, "reset", throw)
    agent = untrained("LeggedForward", scene="gaps", gap_widths=[0.5, 0.5], action_scale=0.001)
    monkeypatch.setattr(LeggedForward, "_check_that_it_stands", lambda *_: None)
    for options, steps, falls in (({"horizon": 44}, 44, 0), ({}, 45, 1)):
        flight = task(
            "LeggedForward",
            **agent.task().settings.model_dump() | {"height_range": [2.02, 4]} | options,
        )
        scores = score(agent, flight, episodes=2).scores
        expected = {"speed": 10, "distance": steps / 10, "gaps_crossed": 1, "falls": falls}
        expected |= {"blow_ups": 0, "success": 1 - falls}
        found = {name: scores[name].overall.mean for name in expected}
        assert found == pytest.approx(expected, abs=0.02)


def test_crossing_rates_count_each_gap_once_in_its_band(monkeypatch):
    """One robot flies over gaps of 0.3, 0.4 and 0.5 m and falls at one of 1 m. The other falls at
    its first, of 0.6 m."""
    reset = LeggedForward.reset

    def throw(game, rows):
        reset(game, rows)
        for row in rows:
            lengths = [0.3, 3, 0.4, 3, 0.5, 3, 1, 3] if row else [0.6, 3] * 4
            game.state.tracks[row, 1:] = np.cumsum(lengths * 16)
            game.physics.qpos[row, 2], game.physics.qvel[row, 0] = 3, 29 if row else 6

    monkeypatch.setattr(LeggedForward, "reset", throw)
    monkeypatch.setattr(LeggedForward, "_check_that_it_stands", lambda *_: None)
    agent = untrained("LeggedForward", scene="gaps", action_scale=0.001, height_range=[2.02, 4])
    scores = score(agent, repeats=2, episodes=2).scores
    rates = {name: each.overall.mean for name, each in scores.items() if "crossing" in name}
    bands = {"": 3 / 5, "_0.2-0.4m": 1, "_0.4-0.6m": 1 / 2, "_0.8-1.0m": 0}
    assert rates == pytest.approx({f"crossing_rate{band}": rate for band, rate in bands.items()})


SMALL = {"num_processes": 4, "num_steps": 12, "num_mini_batch": 2, "hidden_dims": [8], "threads": 1}


def test_each_environments_level_follows_its_own_episodes():
    flags = {"curriculum_start": 0.5, "curriculum_min": 0.3, "curriculum_step": 0.25}
    trainer = Trainer(configure("LeggedForward", "gaps", **SMALL, **flags, curriculum_hold=2))
    (curriculum,) = trainer.callbacks

    def after(*rows):
        """For each row, its steps: an episode is won (w) or lost (l), or goes on (.)."""
        letters = np.array([list(row) for row in rows]).T
        rollout = RolloutStorage.from_steps(
            [
                {"done": torch.tensor(step != "."), "signal/success": torch.tensor(step == "w")}
                for step in letters
            ],
            None,
        )
        curriculum.after_update(rollout)
        return trainer.setup.env_levels.tolist()

    # The first row's third and fourth wins were still at the old level, and so is its fifth.
    assert after("wwww", "ll..", "wlw.", "....") == [0.75, 0.3, 0.5, 0.5]
    assert after("ww..", "lll.", "w...", "l...") == [0.75, 0.3, 0.75, 0.5]
    assert after("w...", "ww..", "....", "w...") == [1, 0.55, 0.75, 0.5]
    trainer.update()
    assert trainer.collector.env.game.arrays()["level"].tolist() == [1, 0.55, 0.75, 0.5]


def test_the_levels_of_environments_resume_exactly(tmp_path):
    flags = SMALL | {"horizon": 5, "success_speed": 0, "curriculum_start": 0.6, "eval_repeats": 0}
    flags |= {"use_linear_lr_decay": False, "curriculum_hold": 2, "validation_repeats": 1}
    levels = []
    for name, totals in (("whole", [288]), ("parts", [96, 288])):
        config = configure("LeggedForward", "gaps", **flags, num_env_steps=totals[0])
        with Run.start(config, tmp_path / name) as run:
            run.train()
        for total in totals[1:]:
            with Run.resume(tmp_path / name, num_env_steps=total) as run:
                run.train()
        levels.append(run.trainer.setup.env_levels.tolist())
    assert levels[0] == levels[1] and len(set(levels[0])) > 1
    assert same_weights(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize(
    "flags", [{"curriculum_success": 0.5}, {"milestones": True}, {"score_window": 7}]
)
def test_what_needs_one_level_overrules_the_recipe_but_not_the_user(flags):
    assert not configure("LeggedForward", "gaps", **flags).to_dict()["curriculum_per_env"]
    with pytest.raises(UserError, match="--curriculum-per-env cannot go with"):
        configure("LeggedForward", "gaps", **flags, curriculum_per_env=True)


def test_a_curriculum_that_cannot_work_is_refused():
    with pytest.raises(UserError, match="without a game with set_env_levels"):
        configure("Crane", curriculum_per_env=True)
    with pytest.raises(UserError, match="--curriculum-min cannot be above"):
        configure("Crane", curriculum_min=0.5)


@pytest.fixture
def folder(tmp_path):
    return saved(untrained("LeggedForward", horizon=10), tmp_path / "run")


def test_evaluation_prints_the_measures(folder, capsys):
    words = ["run", folder, "--repeats", "2", "--threads", "1"]
    assert main(words) == 0
    titles = {line.split("  ")[0] for line in capsys.readouterr().out.splitlines()}
    assert {"speed", "distance", "falls", "blow ups"} <= titles
    assert main([*words, "--json", "--scene", "gaps"]) == 0
    assert json.loads(capsys.readouterr().out)["gaps_crossed"]["mean"] == 0


def test_the_video_runs_in_real_time(folder, tmp_path):
    assert main(["render", folder, "--out", str(tmp_path / "walk.gif"), "--scale", "0.5"]) == 0
    assert [duration for _, duration in frames(tmp_path / "walk.gif")] == [40, 40, 40, 1000]


def test_a_gap_is_drawn_where_it_is():
    game = started(scene="gaps", gap_widths=[0.5, 0.5])
    made = task("LeggedForward", scene="gaps")
    put(game, (1.5, 0, 2))
    board = PAINTERS["LeggedForward"](made, made.pools.eval[0]).board(game)
    red, _, blue = np.array(rasterise(board))[240].T[:3].astype(int)
    gap = np.flatnonzero(blue > red + 10)  # The ground is sandy.
    assert (gap[0], gap[-1]) == pytest.approx((250 + 160, 250 + 240), abs=2)
    assert "gaps crossed: 0" in texts(board)


@pytest.mark.parametrize(("closed_at", "shown"), [(None, 4), (2, 2)])
def test_the_live_window_shows_each_frame_until_it_is_closed(folder, monkeypatch, closed_at, shown):
    seen = []

    def flip():
        seen.append(pygame.surfarray.array3d(pygame.display.get_surface()))
        if len(seen) == closed_at:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.display, "flip", flip)
    assert main(["render", folder, "--live"]) == 0
    assert len(seen) == shown
    assert (seen[0] == [0x2F, 0x6F, 0xDE]).all(2).sum() > 2000
    assert (seen[0] != seen[1]).any()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_live_is_refused_without_a_display_or_with_a_file(folder, monkeypatch, capsys):
    for name in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert main(["render", folder, "--live"]) == 2
    assert "--live needs a display" in capsys.readouterr().err
    assert main(["render", folder, "--live", "--out", "a.gif"]) == 2
    assert "one of --live and --out" in capsys.readouterr().err
