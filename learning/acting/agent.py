"""A trained policy for the user's own loop."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import Observation, Step, UserError
from environment.adapters.reading import find_mask, read_mask
from environment.common.arrays import Array
from environment.common.transfers import packed_to
from environment.contract import PeerView
from environment.pictures import shrunk
from environment.spaces import ActionSpec, flatten
from learning.acting.player import Player
from learning.checkpoints.trained import Trained, remembers
from learning.model.distributions import Categorical
from learning.model.policy import PolicyOutput


class Agent:
    """Call `reset` on meeting a peer, then `act` and `observe` in turn, episode after episode.

    Observations and actions are the environment's own. The history grows until the next `reset`.
    """

    def __init__(self, trained: Trained, window: int | None = None) -> None:
        if window is not None and (window < 1 or not trained.policy.reads_history):
            raise UserError("window must be 1 or more, for an agent with a history encoder.")
        self.trained, self._window = trained, window
        self._policy, self._spec = trained.policy, trained.policy.spec
        self._picture_size = trained.config.to_dict().get("picture_size")
        self.reset()

    def reset(self, opponent: int | None = None) -> None:
        """Meet a new peer. Per-opponent networks need its index in the training pool."""
        if opponent is not None and not 0 <= opponent < self._spec.pool_size:
            raise UserError(f"opponent must be from 0 to {self._spec.pool_size - 1}.")
        self._opponent = opponent
        self._player = Player(self._policy, 1, tracks_value=True, window=self._window)
        self._pending: tuple[PolicyOutput, Tensor] | None = None

    @torch.no_grad()
    def act(self, obs: Any, mask: Any = None, deterministic: bool = False) -> Any:
        """A legal action; `mask`, or else the observation's `action_mask`, marks those allowed."""
        if self._pending and remembers(self._policy):
            raise UserError("This agent learns from what happens: call observe() after each act().")
        self._require_opponent(self._policy.knows_peer)
        decision = self._decide(obs, mask, noisy=not deterministic)
        action = decision.distribution.mode() if deterministic else decision.distribution.sample()
        self._pending = decision, action
        (native,) = self._spec.action.members(self._spec.action.to_native(action.cpu().numpy()))
        return native.item() if isinstance(native, np.generic) else native

    @torch.no_grad()
    def observe(
        self,
        next_obs: Any,
        reward: float,
        done: bool,
        *,
        peer_obs: Any = None,
        peer_action: Any = None,
        final_peer_obs: Any = None,
    ) -> None:
        """Report the result of the last action; when `done`, `next_obs` is the final observation.

        With privileged history, also give what the peers saw and did: a list with one entry for
        each if there are several, in which None stands for a peer that did not act.
        """
        if self._pending is None:
            raise UserError("observe() reports the result of an action: call act() first.")
        if not np.isfinite(reward):
            raise UserError(f"The reward is {reward}.")
        observation, no = self._observation(next_obs), torch.tensor([False])
        step = Step(
            next=observation,
            final=observation,
            reward=torch.tensor([reward], dtype=torch.float32),
            terminated=torch.tensor([bool(done)]),
            truncated=no,
            period_end=no,
            valid=~no,
            peers=self._peer_view(peer_obs, peer_action, final_peer_obs, done),
        )
        self._player.observe(*self._pending, packed_to(step, self._policy.device))
        self._pending = None

    @torch.no_grad()
    def probabilities(self, obs: Any, mask: Any = None) -> Array:
        """[action width]: the probability of each option now, with the most likely latent."""
        self._require_opponent(self._policy.knows_peer)
        distribution = self._decide(obs, mask, noisy=False).distribution
        if not isinstance(distribution, Categorical):
            raise UserError("This agent's actions hold real numbers, which have no probabilities.")
        return distribution.log_probs[0].exp().cpu().numpy()

    @torch.no_grad()
    def value(self, obs: Any, mask: Any = None) -> float:
        """The discounted training return that it expects, in the environment's reward units."""
        policy = self._policy
        if not (policy.outputs.critic or policy.outputs.greedy):
            raise UserError("This agent was trained without a critic, so it has no values.")
        if self._spec.state_size:
            raise UserError("This agent's critic needs state that an observation does not hold.")
        self._require_opponent(
            policy.knows_peer or bool(policy.critic and policy.critic.num_policies > 1)
        )
        decision = self._decide(obs, mask, noisy=False)
        return float(decision.value * policy.reward_unit)

    def _decide(self, obs: Any, mask: Any, noisy: bool) -> PolicyOutput:
        return self._player.decide(
            packed_to(self._acting_on(obs, mask), self._policy.device), noisy
        )

    def _require_opponent(self, is_needed: bool) -> None:
        if is_needed and self._opponent is None:
            raise UserError("This agent has a network for each opponent: call reset(opponent=K).")

    def _acting_on(self, obs: Any, mask: Any) -> Observation:
        observation, action = self._observation(obs), self._spec.action
        if mask is None and action.has_choices:
            mask = find_mask(obs, {})
        if mask is None:
            return observation
        if not action.has_choices:
            raise UserError("This agent's actions are continuous, so they take no mask.")
        observation.mask = torch.from_numpy(read_mask(mask, action))[None]
        if not observation.mask.any():
            raise UserError("The action mask has no legal action.")
        return observation

    def _observation(self, obs: Any) -> Observation:
        spec = self._spec
        try:
            flat = flatten(spec.observation, shrunk(spec.observation, obs, self._picture_size), 1)
        except (ValueError, KeyError, IndexError, TypeError) as error:
            raise UserError(
                f"The observation does not fit this agent's, of size {spec.obs_size}: {error}"
            ) from None
        if not np.isfinite(flat).all():
            raise UserError("The observation holds NaN or infinity.")
        opponent = torch.tensor([self._opponent or 0])
        labels = torch.full((1, len(spec.label_names)), -1)
        return Observation(torch.from_numpy(flat), opponent, opponent, labels)

    def _peer_view(self, obs: Any, action: Any, final_obs: Any, done: bool) -> PeerView | None:
        watch, spec = Player.watch(self._policy), self._spec
        if watch == "nothing":
            return None
        needed = {"peer_action": action}
        if watch == "all":
            needed |= {"peer_obs": obs} | ({"final_peer_obs": final_obs} if done else {})
        for name, value in needed.items():
            if value is None:
                raise UserError(
                    f"This agent was trained with privileged history: observe() needs {name}= "
                    "([None] for a peer that did not act)."
                )
        actions = [
            np.zeros(seat.width) if each is None else _encoded(each, seat)
            for seat, each in zip(spec.peer_actions, self._for_each_peer(action), strict=True)
        ]
        acted = torch.tensor([[each is not None for each in self._for_each_peer(action)]])
        return PeerView(self._peer_obs(obs), _row(actions), acted, self._peer_obs(final_obs))

    def _peer_obs(self, values: Any) -> Tensor:
        sizes = self._spec.peer_obs_sizes
        each = self._for_each_peer(values)
        row = _row(
            [np.zeros(n) if obs is None else obs for n, obs in zip(sizes, each, strict=True)]
        )
        if row.shape[1] != sum(sizes):
            raise UserError(f"The peers' observations must be flat, with sizes {list(sizes)}.")
        return row

    def _for_each_peer(self, values: Any) -> list[Any]:
        seats = len(self._spec.peer_actions)
        if values is None:
            return [None] * seats
        if seats == 1:
            return values if isinstance(values, list) and len(values) == 1 else [values]
        if len(values) != seats:
            raise UserError(f"There are {seats} peers: give a list with an entry for each.")
        return list(values)


def load_agent(path: str | Path, window: int | None = None, seat: int | None = None) -> Agent:
    """The agent in a checkpoint, or in a run folder's latest one.

    With `window`, its history keeps only that many episodes, the current one included. `seat`
    picks one seat of a self-play agent; by default its `--player-id`. It needs no code of
    the game.
    """
    trained = Trained.load(path, seat, needs_game=False)
    if seat is not None and not trained.whole:
        raise UserError("seat is for an agent that was trained by self-play.")
    return Agent(trained, window)


def _encoded(action: Any, space: ActionSpec) -> Any:
    values = space.native_of(action) if space.fields else np.ravel(action)
    if (
        values is None
        or len(values) != space.parts
        or not (space.continuous or ((space.low <= values) & (values <= space.high)).all())
    ):
        raise UserError(f"peer_action {action!r} is not in that peer's action space.")
    return space.encode(values)[0]


def _row(parts: list[Any]) -> Tensor:
    joined = np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)
    return torch.from_numpy(joined[None])
