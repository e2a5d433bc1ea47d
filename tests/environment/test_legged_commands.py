"""Training, scoring and watching a legged agent."""

import json
import sys

import numpy as np
import pygame
import pytest

import train
from environment.legged import LeggedForward
from evaluation.__main__ import main
from evaluation.render import PAINTERS
from evaluation.render.raster import rasterise
from learning.checkpoints.run_folder import read_metrics
from learning.checkpoints.trained import Trained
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
    dark = np.flatnonzero(np.array(rasterise(board))[240].max(1) < 100)
    assert (dark[0], dark[-1]) == pytest.approx((250 + 160, 250 + 240), abs=2)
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
