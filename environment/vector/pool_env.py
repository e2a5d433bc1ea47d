"""A game and a pool of peers, as the learner's view."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch

from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.common.global_random import seeded
from environment.contract import EnvSpec, Observation, PeerView, Step
from environment.game import Game
from environment.pools.peers import Pool, label_table
from environment.pools.seating import Seating
from environment.spaces import ActionSpec
from environment.vector.game_env import GameEnv

MAX_MOVES_WITHOUT_EGO = 10_000

Watch = Literal["nothing", "actions", "all"]
Matchmaker = Callable[[Rows, Array, Array], Array]
"""Given rows between episodes, their peer sets and the number of episodes that they have
finished in the period (0 as one starts), the peer sets that they meet next. `SelfPlayEnv` asks
it for [environments, seats] policies in place of [rows] peer sets."""


class PeerWatch:
    """The peers' side of one learner step. A peer that moves twice shows its last move."""

    def __init__(self, game: Game, spec: EnvSpec, seats: list[int], with_obs: bool) -> None:
        self._game, self._spec, self._seats, self._with_obs = game, spec, seats, with_obs
        sizes = spec.peer_obs_sizes if with_obs else [0] * len(seats)
        self._obs = self._blocks(list(sizes))
        self._final_obs = self._blocks(list(sizes))
        self._action = self._blocks([action.width for action in spec.peer_actions])
        self._acted = [np.zeros((game.num_envs, 1), bool) for _ in seats]

    def before_move(self, rows: Rows, to_move: Array | None, actions: list[Array]) -> None:
        for place, seat in enumerate(self._seats):
            moves = slice(None) if to_move is None else to_move[:, seat]
            moving = rows[moves]
            where = slice(None) if len(moving) == self._game.num_envs else moving
            self._acted[place][where] = True
            self._action[place][where] = self._spec.peer_actions[place].encode(actions[seat][moves])
            if self._with_obs and len(moving):
                self._obs[place][where] = self._game.observe(moving, seat)

    def view(self, ended: Rows) -> PeerView:
        if self._with_obs and len(ended):
            for place, seat in enumerate(self._seats):
                self._final_obs[place][ended] = self._game.observe(ended, seat)
        fields = (self._obs, self._action, self._acted, self._final_obs)
        return PeerView(*(torch.from_numpy(self._join(blocks)) for blocks in fields))

    def _blocks(self, sizes: list[int]) -> list[Array]:
        return [np.zeros((self._game.num_envs, size), np.float32) for size in sizes]

    def _join(self, blocks: list[Array]) -> Array:
        order = self._game.peer_order
        if order is None:
            return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        shuffled = np.take_along_axis(np.stack(blocks, 1), order[:, :, None], 1)
        return shuffled.reshape(len(order), -1)


class PoolEnv(GameEnv):
    """Each step is one decision of the ego; the peers' turns are played in between.

    Row i meets peer set i modulo the pool's size, unless a `matchmaker` says otherwise.
    """

    def __init__(
        self,
        game: Game,
        pool: Pool,
        spec: EnvSpec,
        *,
        period_episodes: int = 1,
        seed: int = 0,
        device: torch.device | str = "cpu",
        watch: Watch = "nothing",
        matchmaker: Matchmaker | None = None,
        level: float | None = None,
    ) -> None:
        super().__init__(game, spec, device, level, seed)
        self.pool, self.num_rows = pool, game.num_envs
        self._period_episodes, self._watch, self._matchmaker = period_episodes, watch, matchmaker
        self._ego: int = game.settings.player_id
        self._peer_seats = [seat for seat in range(len(game.seats)) if seat != self._ego]
        self._actions = [ActionSpec.of(seat.action_space) for seat in game.seats]
        self._labels = label_table(pool, spec.label_names, game.settings.peer_labels)
        with seeded(seed):
            self._seating = Seating(game, pool, self._peer_seats, seed)
        self._opening_reward = np.zeros(self.num_rows, np.float32)
        with self._generators:
            self._start_episodes(self._all)

    def _observe(self) -> Observation:
        return self._observation(self.game.observe(self._all, self._ego), acting=True)

    def _step(self, action: Array) -> Step:
        watch = None
        if self._watch != "nothing" and self._peer_seats:
            watch = PeerWatch(self.game, self.spec, self._peer_seats, self._watch == "all")
        ego_action = self.spec.action.to_native(action)
        reward, terminated, truncated, signals = self._play(self._all, ego_action, watch)
        reward += self._opening_reward
        self._opening_reward[:] = 0
        self._check_finite("reward", reward)

        done = terminated | truncated
        ended = np.flatnonzero(done)
        obs = self.game.observe(self._all, self._ego)
        following = final = self._observation(obs, acting=not len(ended))
        peers = watch.view(ended) if watch else None
        self._episode += done
        period_end = self._episode == self._period_episodes
        if len(ended):
            self._episode[period_end] = 0
            self._start_episodes(ended)
            obs = obs.copy()
            obs[ended] = first_obs = self.game.observe(ended, self._ego)
            self._check_finite("observation", first_obs, ended)
            following = self._observation(obs, acting=True, checked=True)
        return Step(
            next=following,
            final=final,
            reward=torch.from_numpy(reward),
            terminated=torch.from_numpy(terminated),
            truncated=torch.from_numpy(truncated & ~terminated),
            period_end=torch.from_numpy(period_end),
            valid=torch.from_numpy(np.ones(self.num_rows, bool)),
            signals={name: torch.from_numpy(values) for name, values in signals.items()},
            peers=peers,
        )

    def state_dict(self) -> dict[str, Any] | None:
        state = super().state_dict()
        return state and state | {
            "seating": self._seating.state_dict(),
            "opening_reward": self._opening_reward.copy(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._seating.load_state_dict(state["seating"])
        self._opening_reward[:] = state["opening_reward"]
        self._name_peers()

    def _play(
        self, rows: Rows, ego_action: Array | None, watch: PeerWatch | None
    ) -> tuple[Array, Array, Array, dict[str, Array]]:
        """Move until it is the ego's turn or its episode is over, and total what happened."""
        reward = np.zeros(self.num_rows, np.float32)
        terminated, truncated = np.zeros((2, self.num_rows), bool)
        names = (name for name in self.spec.signals if name not in self.game.unread_signals)
        signals = {name: np.zeros(self.num_rows, np.float32) for name in names}
        for name in signals.keys() & self.spec.advice_signals:
            signals[name][:] = -1
        to_move = self.game.to_move(rows)
        for _ in range(MAX_MOVES_WITHOUT_EGO):
            if ego_action is None:
                if to_move is None:
                    break
                waiting = ~(to_move[:, self._ego] | terminated[rows] | truncated[rows])
                rows, to_move = rows[waiting], to_move[waiting]
                if not len(rows):
                    break
            actions = self._gather_actions(rows, to_move, ego_action)
            if watch:
                watch.before_move(rows, to_move, actions)
            outcome = self.game.step(rows, actions)
            where = slice(None) if len(rows) == self.num_rows else rows
            reward[where] += outcome.reward[:, self._ego]
            terminated[where] = self._for_ego(outcome.terminated)
            truncated[where] = self._for_ego(outcome.truncated)
            for name, values in outcome.signals.items():
                if name not in signals:
                    signals[name] = np.zeros(self.num_rows, np.float32)
                if name not in self.spec.advice_signals:
                    signals[name][where] += self._for_ego(values)
                elif ego_action is not None:
                    signals[name][where] = self._for_ego(values)
            self._seating.observe(rows, outcome.reward, (terminated | truncated)[where])
            ego_action, to_move = None, self.game.to_move(rows)
        else:
            raise UserError(f"The ego had no turn in {MAX_MOVES_WITHOUT_EGO:,} moves.")
        return reward, terminated, truncated, signals

    def _gather_actions(self, rows: Rows, to_move: Array | None, ego: Array | None) -> list[Array]:
        actions = [np.zeros((len(rows), *spec.shape), spec.dtype) for spec in self._actions]
        if ego is not None:
            actions[self._ego] = ego
        self._seating.act(rows, to_move, actions)
        return actions

    def _start_episodes(self, rows: Rows) -> None:
        self._match(rows)
        # An episode that is over before the ego's first turn is dealt again.
        for _ in range(MAX_MOVES_WITHOUT_EGO):
            self.game.reset(rows)
            self._seating.reset(rows)
            to_move = self.game.to_move(rows)
            if to_move is None or to_move[:, self._ego].all():
                return
            reward, terminated, truncated, _ = self._play(rows, None, None)
            over = terminated | truncated
            self._opening_reward[rows] = np.where(over, 0, reward)[rows]
            rows = np.flatnonzero(over)
            if not len(rows):
                return
        raise UserError(f"The ego had no turn in {MAX_MOVES_WITHOUT_EGO:,} episodes.")

    def _match(self, rows: Rows) -> None:
        episode, before = self._episode[rows], self._seating.peer_id[rows]
        after = before
        if self._matchmaker:
            with self._generators.paused():
                after = self._matchmaker(rows, before, episode)
        meeting = (episode == 0) | (after != before)
        if meeting.any():
            self.game.begin_period(rows[episode == 0])
            self._seating.meet(rows[meeting], after[meeting])
            self._name_peers()

    def _name_peers(self) -> None:
        labels = self._labels[self._seating.peer_id]
        if self.game.peer_order is not None:
            labels = np.take_along_axis(labels, self.game.peer_order, 1)
        self._peer_id = torch.from_numpy(self._seating.peer_id.copy())
        self._peer_labels = torch.from_numpy(labels)

    def _observation(self, obs: Array, acting: bool, checked: bool = False) -> Observation:
        if obs.shape != (self.num_rows, self.spec.obs_size):
            raise UserError(
                f"The game gave observations of shape {obs.shape}, but its space and "
                f"{self.num_rows} environments need {(self.num_rows, self.spec.obs_size)}."
            )
        if not checked:
            self._check_finite("observation", obs)
        mask = self.game.action_mask(self._all, self._ego)
        if acting and mask is not None:
            self._check_mask(mask)
        state = self.game.critic_state(self._all)
        return Observation(
            obs=torch.from_numpy(obs.astype(np.float32, copy=False)),
            peer_id=self._peer_id,
            policy_id=self._peer_id,
            labels=self._peer_labels,
            mask=None if mask is None else torch.from_numpy(np.array(mask, bool)),
            state=None if state is None else torch.from_numpy(state),
        )

    def _for_ego(self, values: Array) -> Array:
        return values if values.ndim == 1 else values[:, self._ego]
