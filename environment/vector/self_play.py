"""A game in which every seat learns, as the learner's view."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.contract import EnvSpec, Observation, SeatSpec, Step
from environment.game import Game
from environment.vector.game_env import GameEnv
from environment.vector.pool_env import Matchmaker


def self_play_spec(spec: EnvSpec, seats: Sequence[SeatSpec], game: Game) -> EnvSpec:
    """From the spec of one seat against a pool."""
    settings = game.settings
    if settings.multi_agent != len(seats):
        raise UserError(f"--multi-agent must be {len(seats)}: every seat of this game learns.")
    if any(seat != seats[0] for seat in seats):
        if not settings.separate_model:
            raise UserError("The seats' spaces differ, so --multi-agent needs --separate-model.")
        actions = [seat.action for seat in seats]
        if len(set(actions)) > 1 and any(len(action.choices) != 1 for action in actions):
            raise UserError("--multi-agent: action spaces may differ only if all are Discrete.")
    alike = all(seat.observation == seats[0].observation for seat in seats)
    widest = {"kind": "box", "shape": [max(seat.obs_size for seat in seats)], "scale": 1.0}
    return dataclasses.replace(
        spec,
        observation=spec.observation if alike else widest,
        action=max((seat.action for seat in seats), key=lambda action: action.width),
        one_hot_blocks=spec.one_hot_blocks if alike else (),
        pool_size=1,
        self_play_policies=settings.num_policies * (len(seats) if settings.separate_model else 1),
        state_size=settings.num_policies * settings.critic_sees_partners,
        label_names=(),
        peer_obs_sizes=(),
        peer_actions=(),
        waits=game.takes_turns,
        learning_seats=tuple(seats),
    )


class SelfPlayEnv(GameEnv):
    """Each step is one move. Row `e * seats + s` is seat s of environment e.

    A seat that waits, or has left, is not `valid`. One that returns starts a new episode, so each
    seat counts its own period. Narrower seats are padded with zeros and illegal actions. Every
    row gets the game's signals, which are about `--player-id`'s seat unless given by seat.

    With `--num-policies` N above 1, each seat is assigned one of N as its environment starts an
    episode: uniformly, or by the `matchmaker`. That is given the environments, their last
    [environments, seats] choices and the episodes that they have finished in the period, and gives
    the next choices, from 0 to N - 1. Choice k is `policy_id` k, or with `--separate-model`,
    `seat * N + k`. With `--critic-sees-partners`, a row's `state` counts the other seats' choices.
    """

    def __init__(
        self,
        game: Game,
        spec: EnvSpec,
        *,
        period_episodes: int = 1,
        seed: int = 0,
        device: torch.device | str = "cpu",
        matchmaker: Matchmaker | None = None,
        level: float | None = None,
    ) -> None:
        super().__init__(game, spec, device, level, seed)
        self._seats, self._period_episodes = spec.learning_seats, period_episodes
        self._has_left = np.zeros((game.num_envs, len(self._seats)), bool)
        self._seat_episode = np.zeros(self._has_left.shape, np.int64)
        self._widths = [seat.action.width for seat in self._seats]
        self.num_rows = self._has_left.size
        self._matchmaker, self._choices = matchmaker, game.settings.num_policies
        self._choice = np.zeros(self._has_left.shape, np.int64)
        self._name_policies()
        self._peer_id = torch.from_numpy(np.zeros(self.num_rows, np.int64))
        self._labels = torch.from_numpy(np.zeros((self.num_rows, 0), np.int64))
        with self._generators:
            self._start_episodes(self._all)

    def _observe(self) -> Observation:
        return self._observation(self._look(self._all), self._movers())

    def _step(self, action: Array) -> Step:
        chosen = action.reshape(*self._has_left.shape, -1)
        valid, present = self._movers(), ~self._has_left
        actions = [seat.action.to_native(chosen[:, at]) for at, seat in enumerate(self._seats)]
        outcome = self.game.step(self._all, actions)
        self._check_finite("reward", outcome.reward)
        terminated = self._for_seats(outcome.terminated) & present
        truncated = self._for_seats(outcome.truncated) & present & ~terminated
        done = terminated | truncated
        if not present.all() and (to_move := self.game.to_move(self._all)) is not None:
            present |= to_move & ~self._for_seats(outcome.terminated | outcome.truncated)
        self._has_left = done | ~present
        self._seat_episode = (self._seat_episode + done) % self._period_episodes
        period_end = done & (self._seat_episode == 0)

        obs = self._look(self._all)
        following = final = self._observation(obs, self._movers())
        if len(ended := np.flatnonzero(self._has_left.all(1))):
            self._episode[ended] = (self._episode[ended] + 1) % self._period_episodes
            self._start_episodes(ended)
            obs = obs.copy()
            obs[ended] = self._look(ended)
            following = self._observation(obs, self._movers())

        numbers = np.empty((1 + len(outcome.signals), *present.shape), np.float32)
        for row, values in zip(numbers, (outcome.reward, *outcome.signals.values()), strict=True):
            row[:] = self._for_seats(values)
        reward, *signals = map(torch.from_numpy, (numbers * present).reshape(len(numbers), -1))
        return Step(
            next=following,
            final=final,
            reward=reward,
            terminated=self._by_row(terminated),
            truncated=self._by_row(truncated),
            period_end=self._by_row(period_end),
            valid=self._by_row(valid),
            signals=dict(zip(outcome.signals, signals, strict=True)),
        )

    def state_dict(self) -> dict[str, Any] | None:
        state = super().state_dict()
        return state and state | {
            "has_left": self._has_left.copy(),
            "seat_episode": self._seat_episode.copy(),
            "choice": self._choice.copy(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._has_left[:] = state["has_left"]
        in_step = (self._episode[:, None] + self._has_left) % self._period_episodes
        self._seat_episode[:] = state.get("seat_episode", in_step)
        self._choice[:] = state.get("choice", 0)
        self._name_policies()

    def _start_episodes(self, envs: Rows) -> None:
        if self._choices > 1:
            self._choice[envs] = self._choose_policies(envs)
            self._name_policies()
        self.game.begin_period(envs[self._episode[envs] == 0])
        self.game.reset(envs)
        self._has_left[envs] = False

    def _choose_policies(self, envs: Rows) -> Array:
        before = self._choice[envs]
        if not self._matchmaker:
            return torch.randint(self._choices, before.shape).numpy()
        with self._generators.paused():
            after = np.asarray(self._matchmaker(envs, before, self._episode[envs]))
        if after.shape != before.shape or not np.isin(after, range(self._choices)).all():
            raise UserError(
                f"In self-play a matchmaker must give a policy from 0 to {self._choices - 1} for "
                f"each environment and seat, in the shape {before.shape}. It gave {after!r:.80}."
            )
        return after

    def _name_policies(self) -> None:
        """In a new tensor: the observations that were handed out keep their own."""
        first = np.arange(len(self._seats)) * self._choices * self.game.settings.separate_model
        self._policy_id = self._by_row(first + self._choice)
        self._partners = None
        if self.spec.state_size:
            chosen = np.eye(self._choices, dtype=np.float32)[self._choice]
            self._partners = self._by_row(chosen.sum(1, keepdims=True) - chosen)

    def _movers(self) -> Array:
        to_move = self.game.to_move(self._all)
        return ~self._has_left if to_move is None else to_move & ~self._has_left

    def _look(self, envs: Rows) -> Array:
        obs = np.empty((len(envs), len(self._seats), self.spec.obs_size), np.float32)
        for at, seat in enumerate(self._seats):
            obs[:, at, seat.obs_size :] = 0
            obs[:, at, : seat.obs_size] = self.game.observe(envs, at)
        self._check_finite("observation", obs, envs)
        return obs

    def _observation(self, obs: Array, movers: Array) -> Observation:
        masks = [self.game.action_mask(self._all, at) for at in range(len(self._seats))]
        widths, mask = self._widths, None
        if any(each is not None for each in masks) or min(widths) < max(widths):
            mask = np.zeros((*movers.shape, self.spec.action.width), bool)
            for at, (legal, width) in enumerate(zip(masks, widths, strict=True)):
                mask[:, at, :width] = ~movers[:, [at]] | (True if legal is None else legal)
            self._check_mask(mask)
        return Observation(
            obs=self._by_row(obs),
            peer_id=self._peer_id,
            policy_id=self._policy_id,
            labels=self._labels,
            mask=None if mask is None else self._by_row(mask),
            state=self._partners,
        )

    def _for_seats(self, values: Array) -> Array:
        return values if values.ndim == 2 else values[:, None]

    def _by_row(self, values: Array) -> Tensor:
        return torch.from_numpy(values.reshape(self.num_rows, *values.shape[2:]))
