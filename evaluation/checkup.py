"""Trying a game and its peers with a random ego: what is wrong, the speed, and who plays alike.

Every peer set is played with the same seed and the same random draws of the ego. Two that give the
ego the same observations and rewards throughout are alike as far as it could tell.
"""

import hashlib
import textwrap
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pydantic
from gymnasium import spaces
from torch import Tensor

from environment import BatchedEnv, Observation, PeerSet, Settings, Step, Task, UserError
from environment.adapters.outside_code import FAILURES, failure
from environment.common.arrays import Array
from environment.common.global_random import seeded
from environment.common.settings import Count, flag
from environment.contract import Launch
from environment.names import find_game
from environment.pools.peers import POOL_NAMES
from environment.vector.game_env import GameEnv
from evaluation.contestants import RandomActor
from evaluation.invocation import take
from learning.acting.network_peer import check_network_peers
from learning.acting.player import play

MOST_PEER_SETS = 64
"""Of each pool."""
USUAL_STEPS, MOST_STEPS = 200, 2000


class CheckSettings(Settings):
    """Check"""

    num_envs: int = pydantic.Field(16, ge=1, le=4096)
    """Environments that step together."""
    steps: Count | None = None
    """Steps against each peer set; by default 200, or a whole episode of up to 2,000."""


@dataclass
class Checkup:
    """What `check_game` found. `print` it for a summary."""

    facts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What may be intended, but is worth knowing."""
    problems: list[str] = field(default_factory=list)
    """What would spoil training."""
    steps_per_second: float = 0.0
    alike: list[list[str]] = field(default_factory=list)
    """The names of each group of peer sets that the ego could not tell apart."""

    def __str__(self) -> str:
        notes = [f"note: {each}" for each in self.notes]
        problems = [f"problem: {each}" for each in self.problems] or ["No problem was found."]
        return "\n".join([*self.facts, *notes, *problems])


@dataclass
class _Play:
    digest: str
    """Of every observation, reward and ending."""
    seconds: float
    returns: list[float]
    """Of the episodes that ended."""
    is_rewarded: bool
    is_within_bounds: bool


def check_game(env_name: str, options: Mapping[str, Any]) -> Checkup:
    """`options` are `CheckSettings` and the game's own. A game that cannot be played raises."""
    options, group = dict(options), find_game(env_name).Settings
    settings = take(CheckSettings, options)
    for name in options:
        if name not in group.model_fields or name in ("multi_agent", "separate_model"):
            raise UserError(f"{flag(name)} does not apply to a check of {env_name}.")
    try:
        task = Task(env_name, group.read(options), launch=Launch(settings.num_envs))
        return _check(task, settings)
    except UserError:
        raise
    except FAILURES as error:
        raise failure(env_name, error) from error


def _check(task: Task, settings: CheckSettings) -> Checkup:
    spec, found = task.spec, Checkup(notes=[*task.notes, *check_network_peers(task)])
    steps = settings.steps or min(max(USUAL_STEPS, spec.horizon or 0), MOST_STEPS)
    pools = {name: getattr(task.pools, name) for name in POOL_NAMES}
    sets = {each.name: each for pool in pools.values() for each in pool[:MOST_PEER_SETS]}
    plays = {name: _play(task, each, settings.num_envs, steps) for name, each in sets.items()}
    first = task.pools.train[0].name
    # The first play includes compiling, so the speed is that of the others and of this one.
    again = _play(task, sets[first], settings.num_envs, steps)
    seconds = sum(each.seconds for each in (plays | {first: again}).values())
    found.steps_per_second = len(plays) * steps * settings.num_envs / seconds

    actions = "continuous" if spec.action.continuous else "discrete"
    found.facts += [
        f"{task.name}: {len(task.seats)} seat(s); the ego observes {spec.obs_size:,} numbers, "
        f"and its actions are {actions}, of width {spec.action.width:,}.",
        f"Speed: {found.steps_per_second:,.0f} steps a second, in {settings.num_envs:,} "
        "environments, with the peers and without a learner.",
    ]
    if means := [np.mean(each.returns) for each in plays.values() if each.returns]:
        span = dict.fromkeys(f"{each:.3g}" for each in (min(means), max(means)))
        found.facts.append(f"Mean return of a random ego: {' to '.join(span)}.")
    elif spec.horizon and steps < spec.horizon:
        found.notes.append(f"No episode ended in {steps:,} steps; the limit is {spec.horizon:,}.")
    else:
        found.problems.append(
            f"No episode ended in {steps:,} steps. Give the game a time limit, or if its episodes "
            "are longer, raise --steps."
        )
    if not any(each.is_rewarded for each in plays.values()):
        found.notes.append("Random play got no reward, so learning may be slow to start.")
    if not all(each.is_within_bounds for each in plays.values()):
        found.problems.append("Observations lie outside the bounds of the observation space.")
    if task.allows_copies and again.digest != plays[first].digest:
        found.problems.append(
            "The same seed gave different play, so runs cannot be repeated, nor the peers "
            "compared. Draw random numbers only from the seed, or a peer's from `turn.rng`."
        )
    elif len(task.seats) > 1:
        sizes = ", ".join(f"{len(pool):,} {name}" for name, pool in pools.items())
        found.facts.append(f"Peer sets: {sizes}.")
        _compare_peers(found, plays, [each.name for each in task.pools.train[:MOST_PEER_SETS]])
    return found


def _compare_peers(found: Checkup, plays: Mapping[str, _Play], training: list[str]) -> None:
    groups = defaultdict(list)
    for name, played in plays.items():
        groups[played.digest].append(name)
    found.alike = [names for names in groups.values() if len(names) > 1]
    found.facts.append(f"The {len(plays)} that were tried play in {len(groups)} different way(s).")
    for names in found.alike:
        listed = textwrap.shorten(" = ".join(names), 200)
        found.notes.append(f"These play alike with a random ego: {listed}")
    if len(training) > 1 and len({plays[name].digest for name in training}) == 1:
        found.problems.append("All training peers play alike, so there is nothing to adapt to.")


class _TimedActor(RandomActor):
    seconds = 0.0
    """That the environment took, between each action and its step."""

    def act(self, obs: Observation) -> Tensor:
        action, self._acted_at = super().act(obs), time.perf_counter()
        return action

    def observe(self, step: Step) -> None:
        self.seconds += time.perf_counter() - self._acted_at


def _play(task: Task, peers: PeerSet, num_envs: int, steps: int) -> _Play:
    digest, totals = hashlib.sha256(), np.zeros(num_envs)
    played = _Play("", 0.0, [], is_rewarded=False, is_within_bounds=True)
    with seeded(0), closing(task.make([peers], num_envs)) as env:
        actor, (low, high) = _TimedActor(env), _bounds(env)
        for step in islice(play(env, actor), steps):
            obs, reward, done = (x.cpu().numpy() for x in (step.final.obs, step.reward, step.done))
            for each in (obs, reward, done):
                digest.update(each.tobytes())
            played.is_rewarded |= bool(reward.any())
            played.is_within_bounds &= bool(((low <= obs) & (obs <= high)).all())
            totals += reward
            played.returns += totals[done].tolist()
            totals[done] = 0
    played.digest, played.seconds = digest.hexdigest(), actor.seconds
    return played


def _bounds(env: BatchedEnv) -> tuple[Array | float, Array | float]:
    """Of a Box of real numbers, with room for rounding. Other spaces are encoded anew."""
    if isinstance(env, GameEnv):
        space = env.game.seats[env.game.settings.player_id].observation_space
        if isinstance(space, spaces.Box) and space.dtype.kind == "f":
            return space.low.ravel() - 1e-4, space.high.ravel() + 1e-4
    return -np.inf, np.inf
