"""One period of play, kept moment by moment."""

import copy
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Literal

import torch

from environment import BatchedEnv, Settings, Task, UserError
from environment.adapters.settings import OutsideSettings
from environment.common.global_random import seeded
from environment.common.settings import Count, Horizon, Whole
from environment.pools.peers import Pool
from evaluation.plan import make_plan
from evaluation.render import painters  # noqa: F401 (they register themselves)
from evaluation.render.belief import Belief, BeliefReader
from evaluation.render.camera import Camera
from evaluation.render.painter import PAINTERS, OwnFrames, Painter
from evaluation.render.scene import Scene
from evaluation.settings import OnlineSettings, Seed
from learning.acting.player import Player, PolicyActor, play
from learning.checkpoints.trained import Trained


class RecordingSettings(Settings):
    """The period to play"""

    pool: Literal["eval", "validation", "train"] | None = None
    """The peer's pool; by default `eval`, or `train` for an agent that is told who its peer is."""
    peer: Whole = 0
    """The number of the peer set in its pool."""
    episodes: Count | None = None
    """Episodes to play; by default those of the run's evaluation period."""
    seed: Seed = 0
    """Seed of the game, the peers and the agent's choices."""
    deterministic: bool = False
    """Take the most likely action and latent, in place of sampling."""
    max_steps: Horizon = 1000
    """Stop after this many steps, even within the period. --live has no limit unless given one."""


@dataclass(frozen=True)
class Ending:
    """How an episode went."""

    total: float
    success: bool | None
    """None in a game that has no such thing."""


@dataclass(frozen=True)
class Moment:
    board: Scene
    beliefs: list[Belief]
    episode: int
    step: int
    total: float
    """The episode's return so far."""
    ends_episode: bool


@dataclass
class Recording:
    painter: Painter
    peer_titles: list[str]
    """For each seat of the game."""
    episodes: int
    is_privileged: bool
    moments: list[Moment] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What a viewer should be told."""


Viewer = Callable[[Recording, Moment], bool]
"""Is given each moment as it happens, and says whether to play on."""


def _keep(recording: Recording, moment: Moment) -> bool:
    recording.moments.append(moment)
    return True


@torch.no_grad()
def record(
    trained: Trained,
    task: Task,
    settings: RecordingSettings,
    own_frames: bool = False,
    viewer: Viewer = _keep,
) -> Recording:
    """With `own_frames`, a Gymnasium or PettingZoo environment draws itself. With a `viewer`,
    the moments go to it and are not kept."""
    plan = make_plan(trained, OnlineSettings(pool=settings.pool, episodes=settings.episodes), task)
    pool, task = plan.pool, plan.task if trained.whole else task
    if settings.peer >= len(pool):
        raise UserError(f"--peer: the {plan.pool_name} pool's peer sets are 0 to {len(pool) - 1}.")
    painter_class, peers = PAINTERS.get(task.name, Painter), pool[settings.peer]
    if own_frames and painter_class is Painter and isinstance(task.settings, OutsideSettings):
        filmed = copy.copy(task)
        filmed.settings = task.settings.for_video()
        try:
            return _record(trained, OwnFrames(filmed, peers), pool, plan.episodes, settings, viewer)
        except UserError as error:
            recording = _record(
                trained, Painter(task, peers), pool, plan.episodes, settings, viewer
            )
            recording.notes.append(f"The observation is drawn, for lack of frames: {error}")
            return recording
    return _record(trained, painter_class(task, peers), pool, plan.episodes, settings, viewer)


def _record(
    trained: Trained,
    painter: Painter,
    pool: Pool,
    episodes: int,
    settings: RecordingSettings,
    viewer: Viewer,
) -> Recording:
    camera = Camera(painter, settings.peer)
    options = {
        # One more, or the agent would forget its last episode before its belief is read.
        "period_episodes": episodes + 1,
        "device": trained.policy.device,
        "watch": Player.watch(trained.policy),
        "matchmaker": camera.matchmaker,
    }
    with (
        seeded(settings.seed),
        closing(painter.task.make(pool, 1, settings.seed, **options)) as env,
    ):
        camera.attach(env)
        if not (game := camera.game):
            raise UserError(f"{painter.task.name} cannot be drawn.")
        titles = [painter.peer_title(game, seat) for seat in range(len(game.seats))]
        recording = Recording(painter, titles, episodes, trained.is_privileged)
        _play(trained, env, camera, recording, settings, viewer)
        return recording


def _play(
    trained: Trained,
    env: BatchedEnv,
    camera: Camera,
    into: Recording,
    settings: RecordingSettings,
    viewer: Viewer,
) -> None:
    game = camera.game
    assert game
    painter, reader = into.painter, BeliefReader(trained, into.painter.task, into.painter.peers)
    actor = PolicyActor(Player(trained.policy, 1, seed=settings.seed), settings.deterministic)
    moves, steps, total, success = play(env, actor), 0, 0.0, False
    beliefs = reader.read(actor.player.decide(env.observe(), noisy=False), game)
    for _ in range(settings.max_steps):
        episode = len(into.endings)
        if steps % painter.steps_per_frame == 0:
            moment = Moment(camera.board(), beliefs, episode, steps, total, False)
            if not viewer(into, moment):
                return
        step = next(moves)
        beliefs = reader.read(actor.player.decide(step.next, noisy=False), game)
        steps, total = steps + 1, total + float(step.reward)
        success = success or bool(step.signals.get("success", False))
        if step.done:
            into.endings.append(Ending(total, success if "success" in step.signals else None))
            moment = Moment(camera.last_board, beliefs, episode, steps, total, True)
            if not viewer(into, moment) or len(into.endings) == into.episodes:
                return
            steps, total, success = 0, 0.0, False
    into.notes.append(f"The replay stops after {settings.max_steps:,} steps, within the period.")
