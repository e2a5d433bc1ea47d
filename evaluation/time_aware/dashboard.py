"""One time-aware episode after another as pictures: the task, both clocks, ρ, and I."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from environment.time_aware.wrapper import Clocks
from evaluation.render.camera import Camera
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.scene import AGENT, BAD, FAINT, GOOD, MUTED, PEER, Box, Scene, Text, stroke
from evaluation.time_aware.trial import Trial, open_trial, task_at
from learning.checkpoints.trained import Trained

WIDTH = 520
_HEADING, _CHARTS = 34, 168
_CHART_WIDTH, _CHART_HEIGHT, _CHART_TOP, _GAP = 160, 92, 50, 20


class Reading(NamedTuple):
    elapsed: float
    ratio: float
    remaining: float
    instability: float
    bound: float


class Dashboard:
    """Use `open_dashboard`. `scene` shows the latest moment, and its size never changes."""

    def __init__(self, trial: Trial, camera: Camera, span: float | None) -> None:
        self.trial, self._camera, self._span = trial, camera, span
        self._readings: list[Reading] = []
        self.success: bool | None = None
        """None while the episode goes on."""
        self._begin()

    def advance(self, ratio: float) -> None:
        """Take a step at this ratio. After an episode's end, show the next one's start instead."""
        timed = self.trial.timed
        everywhere = torch.ones_like(timed.clocks.ratio, dtype=torch.bool)
        timed.command(everywhere, torch.full_like(timed.clocks.ratio, ratio)[:, None])
        if self.success is not None:
            self._begin()
            return
        ended, episodes = self.trial.step()
        if len(ended):
            self.success = bool(episodes["success"][0])
        self._show(timed.last, self._camera.last_board if len(ended) else self._camera.board())

    def _begin(self) -> None:
        self.success, self._readings = None, []
        self._show(self.trial.timed.clocks, self._camera.board())

    def _show(self, clocks: Clocks, board: Scene) -> None:
        elapsed, bound = clocks.steps * self.trial.timed.step_seconds, clocks.ratio * clocks.peak
        values = (elapsed, clocks.ratio, clocks.remaining, clocks.instability, bound)
        self.reading = now = Reading(*map(float, values))
        self._readings.append(now)
        scene = self.scene = Scene(max(WIDTH, board.width), _HEADING + board.height + _CHARTS)
        due = now.elapsed + now.remaining / now.ratio
        scene.add(Text(0, 22, f"Ratio {now.ratio:.1f}", 21, bold=True))
        scene.add(Text(135, 22, f"{now.elapsed:.2f} s of {due:.2f} s", 17, MUTED))
        if self.success is not None:
            word, colour = ("✓ success", GOOD) if self.success else ("✗ failure", BAD)
            scene.add(Text(WIDTH - 2, 22, word, 17, colour, True, "end"))
        scene.include(board, 0, _HEADING)
        scene.include(self._charts(due, float(clocks.peak)), 0, _HEADING + board.height)

    def _charts(self, due: float, peak: float) -> Scene:
        elapsed, ratio, remaining, instability, bound = np.array(self._readings).T
        span, left = max(self._span or due, elapsed[-1], 0.1), remaining / ratio
        charts = {
            "Seconds left": (max(span, left.max()), {"real": left, "the policy's": remaining}),
            "Time ratio": (1.05 * max(1, ratio.max()), {"ρ": ratio}),
            "Instability": (
                1.1 * max(peak, instability.max(), 1e-6),
                {"I": instability, "bound ρP": bound},
            ),
        }
        scene, frame = Scene(WIDTH, _CHARTS), Box(0, 0, _CHART_WIDTH, _CHART_HEIGHT, "#f6f7fa", 3)
        for number, (title, (top, lines)) in enumerate(charts.items()):
            x = number * (_CHART_WIDTH + _GAP)
            scene.add(Text(0, 22, title, 15, bold=True), x)
            scene.add((frame, Box(0, _CHART_HEIGHT, _CHART_WIDTH, 1, FAINT)), x, _CHART_TOP)
            scene.add(Text(_CHART_WIDTH, 160, f"{span:.1f} s", 13, MUTED, anchor="end"), x)
            scene.add(Text(0, 160, f"0 to {top:.1f}", 13, MUTED), x)
            for index, (name, values) in enumerate(lines.items()):
                colour = (AGENT, PEER)[index]
                xs = _CHART_WIDTH * elapsed / span
                ys = _CHART_HEIGHT * (1 - values.clip(0) / top)
                points = list(zip(xs.round(1).tolist(), ys.round(1).tolist(), strict=True))
                scene.add(stroke(colour, 2, points[0], *points), x, _CHART_TOP)
                scene.add(Text(44 * index, 42, name, 14, colour), x)
        return scene


@contextmanager
def open_dashboard(
    agent: Trained,
    ratio: float,
    seed: int,
    changes: Mapping[str, Any] | None = None,
    span: float | None = None,
) -> Iterator[Dashboard]:
    """`span` is the seconds that the charts cover; by default the schedule's."""
    task = task_at(agent, ratio, changes)
    camera = Camera(PAINTERS.get(task.name, Painter)(task, task.pools.eval[0]))
    with open_trial(task, agent.policy, 1, seed, matchmaker=camera.matchmaker) as trial:
        camera.attach(trial.env)
        yield Dashboard(trial, camera, span)
