"""A trained policy in a peer's seat: the `checkpoint` kind of pool files."""

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import GameSettings, Observation, Peer, PeerSet, PeerSpec, Step, Task, UserError
from environment.adapters import PEER_KINDS
from environment.common.arrays import Array, Rows, below
from environment.pictures import find_pictures
from environment.spaces import ActionSpec, describe, flat_size
from learning.acting.player import Player
from learning.checkpoints.trained import Trained, remembers
from learning.files import checkpoint
from learning.model.policy import LatentPolicy

_FREE = -1


@PEER_KINDS.register("checkpoint")
class NetworkPeer(Peer):
    """Parameters: `path`, and `trained` if that names no file. It samples its actions, on the
    CPU, and forgets when a period ends."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        own = game.seats[seat]
        obs_size = flat_size(describe(own.observation_space))
        self._action = ActionSpec.of(own.action_space)
        self._paths = [each["path"] for each in variants]
        self._policies = {
            each["path"]: _policy_for(each, seat, obs_size, self._action) for each in variants
        }
        self.learns_from_play = any(map(remembers, self._policies.values()))
        self._groups: list[_Slots] = []

    def meet(self, rows: Rows, variant: Array) -> None:
        super().meet(rows, variant)
        for group in self._groups:
            group.rows[np.isin(group.rows, rows)] = _FREE
        paths = np.array(self._paths)[variant]
        for path in dict.fromkeys(paths.tolist()):
            waiting = rows[paths == path]
            self.game.on_assign(waiting, self._policies[path].config[GameSettings])
            groups = [group for group in self._groups if group.path == path]
            for group in groups:
                waiting = group.assign(waiting)
            if len(waiting):
                # Doubling keeps the groups few where peers are matched anew.
                size = max(len(waiting), sum(len(group.rows) for group in groups))
                self._add_slots(path, size).assign(waiting)

    def reset(self, rows: Rows) -> None:
        for group, slots, _ in self._seated(rows):
            group.reward[slots] = 0

    @torch.no_grad()
    def act(self, rows: Rows) -> Array:
        obs, mask = self.game.observe(rows, self.seat), self._action_mask(rows)
        actions = np.zeros((len(rows), *self._action.shape), self._action.dtype)
        # Distributions draw from torch's generator, which is lent to this peer's own stream.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(below(self.streams, int(rows[0]), 2**53))
            for group, slots, at in self._seated(rows):
                chosen = group.act(slots, obs[at], None if mask is None else mask[at])
                actions[at] = self._action.to_native(chosen)
        return actions

    @torch.no_grad()
    def observe(self, rows: Rows, reward: Array, done: Array) -> None:
        for group, slots, at in self._seated(rows):
            group.reward[slots] += reward[at]
            if done[at].any():
                final_obs = self.game.observe(rows[at[done[at]]], self.seat)
                group.end_episodes(slots[done[at]], final_obs)

    def state_dict(self) -> dict[str, Any]:
        groups = [copy.deepcopy(group.state_dict()) for group in self._groups]
        return super().state_dict() | {"benches": groups}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._groups = []
        for saved in copy.deepcopy(state["benches"]):
            self._add_slots(saved["path"], len(saved["rows"])).load_state_dict(saved)

    def _add_slots(self, path: str, size: int) -> "_Slots":
        self._groups.append(_Slots(path, self._policies[path], size))
        return self._groups[-1]

    def _seated(self, rows: Rows) -> Iterator[tuple["_Slots", Rows, Rows]]:
        """Each group that has any of `rows`, their slots in it, and their indices in `rows`."""
        place = np.full(self.game.num_envs + 1, -1)  # The last entry answers for free slots.
        place[rows] = np.arange(len(rows))
        for group in self._groups:
            if len(slots := np.flatnonzero(place[group.rows] >= 0)):
                yield group, slots, place[group.rows[slots]]


class _Slots:
    """One `Player` whose slots serve only the environments that its policy plays in.

    As for the ego, a step lasts from one turn to the next, so a move stays open until then.
    """

    _SAVED = ("path", "rows", "reward", "_is_open", "_obs", "_move")

    def __init__(self, path: str, policy: LatentPolicy, size: int) -> None:
        self.path, self._policy, self._player = path, policy, Player(policy, size)
        self._remembers = remembers(policy)
        self.rows = np.full(size, _FREE)
        self.reward, self._is_open = np.zeros(size, np.float32), np.zeros(size, bool)
        self._obs = np.zeros((size, policy.spec.obs_size), np.float32)
        self._move: dict[str, Tensor] = {}
        """The action of each open move, and the latent's noise."""

    def assign(self, rows: Rows) -> Rows:
        """Give free slots to as many of the rows as fit. The rest are returned."""
        slots = np.flatnonzero(self.rows == _FREE)[: len(rows)]
        self.rows[slots] = rows[: len(slots)]
        self._player.start_periods(slots)
        return rows[len(slots) :]

    def act(self, slots: Rows, obs: Array, mask: Array | None) -> Array:
        self._close_moves(slots, obs, is_over=False)
        self._obs[slots] = obs
        observation = self._observation(self._obs)
        if mask is not None:
            observation.mask = torch.ones(len(self.rows), mask.shape[1], dtype=torch.bool)
            observation.mask[slots] = torch.from_numpy(mask != 0)
        inputs = self._player.inputs(observation)
        inputs["action"] = self._player.evaluate(inputs).distribution.sample()
        if self._remembers:
            self._is_open[slots] = True
            for name in inputs.keys() & {"action", "noise"}:
                self._move.setdefault(name, inputs[name])[slots] = inputs[name][slots]
        return inputs["action"].numpy()[slots]

    def end_episodes(self, slots: Rows, final_obs: Array) -> None:
        self._close_moves(slots, final_obs, is_over=True)

    def state_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in self._SAVED}
        return own | {"player": self._player.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self._SAVED:
            setattr(self, name, state[name])
        self._player.load_state_dict(state["player"])

    def _close_moves(self, slots: Rows, next_obs: Array, is_over: bool) -> None:
        closing = np.zeros(len(self.rows), bool)
        closing[slots] = self._is_open[slots]
        if not closing.any():
            return
        # Nothing that these slots remember has changed, so this repeats their decisions.
        inputs = self._player.inputs(self._observation(self._obs), noisy=False) | self._move
        valid, never = torch.from_numpy(closing), torch.zeros(len(closing), dtype=torch.bool)
        self._obs[slots] = next_obs
        observation = self._observation(self._obs)
        step = Step(
            next=observation,
            final=observation,
            reward=torch.from_numpy(self.reward.copy()),
            terminated=valid if is_over else never,
            truncated=never,
            period_end=never,
            valid=valid,
        )
        self._player.observe(self._player.evaluate(inputs), self._move["action"], step)
        self.reward[closing], self._is_open[closing] = 0, False

    def _observation(self, obs: Array) -> Observation:
        nobody = torch.zeros(len(obs), dtype=torch.long)
        return Observation(torch.from_numpy(obs.copy()), nobody, nobody, nobody[:, None])


def check_network_peers(task: Task) -> list[str]:
    """Refuse a checkpoint that cannot play its seat now, rather than when its pool's turn comes.
    Gives notes on those that can, but were trained in another seat."""
    notes = []
    seats = [each for each in enumerate(task.seats) if each[0] != task.settings.player_id]
    pools = task.pools
    for peer_set in (*pools.train, *pools.validation, *pools.eval):
        for (seat, own), peer in zip(seats, peer_set.peers, strict=True):
            if peer.player is NetworkPeer:
                game = _policy_for(peer.parameters, seat, own.obs_size, own.action).config[
                    GameSettings
                ]
                if game.multi_agent == 1 and game.player_id != seat:
                    notes.append(
                        f"{peer.identity} was trained in seat {game.player_id}, "
                        f"and plays seat {seat}."
                    )
    return list(dict.fromkeys(notes))


def own_partners(trained: Trained, seats: int) -> PeerSet:
    """A self-play agent in all the seats that it does not play as the ego."""
    itself = PeerSpec(NetworkPeer, {"path": "itself", "trained": trained}, "itself")
    return PeerSet((itself,) * (seats - 1))


def _policy_for(
    parameters: Mapping[str, Any], seat: int, obs_size: int, action: ActionSpec
) -> LatentPolicy:
    path = parameters["path"]
    if "trained" in parameters:
        trained: Trained = parameters["trained"].seated(seat)
    else:
        file = checkpoint.locate(path)
        trained = _load(file, file.stat().st_mtime_ns, seat)
    policy = trained.policy
    if policy.spec.obs_size != obs_size:
        reason = f"its observation size is {policy.spec.obs_size}, and this seat's is {obs_size}"
        if any(find_pictures(policy.spec.observation)):
            reason += f". Its --picture-size was {policy.config.to_dict().get('picture_size')}"
    elif policy.spec.action != action:
        reason = "it was trained for another action space than this seat's"
    elif trained.is_privileged:
        reason = "it has privileged history. Train it with --self-obs-mode --self-action-mode"
    elif policy.knows_peer:
        reason = (
            "it is a per-opponent policy, which must be told whom it faces. Train it with "
            "--joint-training, a history encoder or --opponent-id"
        )
    else:
        return policy
    raise UserError(f"The checkpoint {path} cannot play a peer's seat: {reason}.")


@functools.lru_cache(maxsize=256)
def _load(file: Path, modified: int, seat: int) -> Trained:
    """Every validation makes its peers anew."""
    return Trained.load(file, seat)
