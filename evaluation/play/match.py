"""One person and one agent, episode after episode, a move at a time.

`PoolEnv` asks its peers for their moves in the middle of a step. A person cannot be asked, only
waited for, so a match stops between any two moves.
"""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch

from environment import Observation, PeerSet, Step, UserError
from environment.common.arrays import Array
from environment.pools.seating import Seating
from environment.saved_games import ROW, GameWriter, Header, is_to_move, legal_actions, make_move
from evaluation.plan import default_episodes
from evaluation.play.controls import CONTROLS
from evaluation.render import PAINTERS
from evaluation.render.belief import Belief, BeliefReader
from evaluation.render.scene import Scene
from learning.acting.player import Player, PolicyActor
from learning.checkpoints.trained import Trained
from learning.settings import RunSettings

_YES, _NO, _FIRST = torch.tensor([True]), torch.tensor([False]), torch.tensor([0])


class Partner:
    """An agent that people can play with. All its matches share its weights."""

    def __init__(self, name: str, trained: Trained) -> None:
        env_name = trained.config[RunSettings].env_name
        if env_name not in CONTROLS:
            raise UserError(f"{name} plays {env_name}. People can play {', '.join(CONTROLS)}.")
        if env_name not in PAINTERS:
            raise UserError(f"{env_name} has controls but no painter: register one in PAINTERS.")
        if trained.policy.knows_peer:
            raise UserError(
                f"{name} must be told which training peer it meets, and a person is none."
            )
        if trained.is_privileged:
            raise UserError(f"{name} has privileged history: it would see the person's side.")
        self.name, self.trained, self.task = name, trained, trained.task()
        if self.task.wrappers:
            raise UserError(f"{name} was trained with a wrapper round its game, which play lacks.")
        self.controls = CONTROLS[env_name]()
        self.period = default_episodes(trained)

    def warm_up(self) -> None:
        """Compile the rules now, so that nobody's game stalls later."""
        match = Match(self, None)
        match.start_episode()
        for _ in range(4):
            if not match.is_over:
                match.move(int(match.legal().argmax()))
                match.board()


@dataclass
class Episode:
    score: float = 0
    """The person's return."""
    agent_score: float = 0
    success: bool | None = None
    """None in a game that has no such thing."""
    steps: int = 0


class Match:
    """The person has the first seat that is not the agent's, and held-out peers have any others.
    The agent forgets nothing while the match lasts."""

    def __init__(self, partner: Partner, path: Path | None, seed: int | None = None) -> None:
        """The game is saved at `path`. `seed` decides the deals, so it is for the server alone."""
        task, seed = partner.task, secrets.randbits(48) if seed is None else seed
        self.partner, self._ego = partner, task.settings.player_id
        self.seat, *others = (seat for seat in range(len(task.seats)) if seat != self._ego)
        header = Header(
            env_name=task.name,
            settings=task.settings.rules(),
            seed=seed,
            person=self.seat,
            agent=partner.name,
            started=now(),
        )
        self.game = header.new_game()
        self._writer = GameWriter(path, header) if path else None
        peers = task.pools.eval[seed % len(task.pools.eval)]
        self._others = Seating(self.game, [PeerSet(peers.peers[1:])], others, seed + 1)
        self._others.meet(ROW, ROW)
        self.painter = PAINTERS[task.name](task, peers)
        self.painter.viewer = self.seat
        self._reader = BeliefReader(partner.trained, task, peers)
        self._actor = PolicyActor(Player(partner.trained.policy, 1, seed=seed))
        self.episodes: list[Episode] = []
        """The last is the one in progress, unless it `is_over`."""
        self.is_over = True
        self._agent_action: int | None = None
        """The agent's latest choice, until it has been told what came of it."""
        self._unreported_reward = 0.0
        with torch.inference_mode():
            self._believed = self._actor.player.decide(self._blank_view(), noisy=False)

    def start_episode(self) -> None:
        self.game.reset(ROW)
        self._others.reset(ROW)
        self.episodes.append(Episode())
        self.is_over, self._unreported_reward = False, 0.0
        self._let_agent_choose()

    def legal(self) -> Array:
        """[actions] bool: what the person may do now."""
        return np.asarray(legal_actions(self.game, self.seat) & (not self.is_over))

    def move(self, action: int | None) -> None:
        """Play one step. `action` is the person's, and is ignored in another's turn."""
        game, episode = self.game, self.episodes[-1]
        actions = [np.zeros(1, np.int64) for _ in game.seats]
        self._others.act(ROW, game.to_move(ROW), actions)
        for seat, chosen in ((self._ego, self._agent_action), (self.seat, action)):
            if is_to_move(game, seat):
                assert chosen is not None
                actions[seat][0] = chosen
        move, outcome = make_move(game, [int(each[0]) for each in actions])
        if self._writer:
            self._writer.write(move)
        self._others.observe(ROW, outcome.reward, np.array([move.done]))
        episode.steps += 1
        episode.score += move.rewards[self.seat]
        episode.agent_score += move.rewards[self._ego]
        if "success" in outcome.signals:
            episode.success = bool(episode.success or outcome.signals["success"].any())
        self._unreported_reward += move.rewards[self._ego]
        self.is_over = move.done
        self._let_agent_choose()

    def board(self) -> Scene:
        """What the person's seat sees."""
        return self.painter.board(self.game)

    @torch.inference_mode()
    def belief(self) -> Belief | None:
        """What the agent makes of the person; None if it has no classifier."""
        beliefs = self._reader.read(self._believed, self.game)
        return next((belief for belief in beliefs if belief.seat == self.seat), None)

    @torch.inference_mode()
    def _let_agent_choose(self) -> None:
        """If it is the agent's turn or the end, report on its last action, as `PoolEnv` does."""
        if not (self.is_over or is_to_move(self.game, self._ego)):
            return
        mask = None if self.is_over else self.game.action_mask(ROW, self._ego)
        seen = self._view(self.game.observe(ROW, self._ego), mask)
        if self._agent_action is not None:
            reward = torch.tensor([self._unreported_reward], dtype=torch.float32)
            self._actor.observe(
                Step(seen, seen, reward, _YES if self.is_over else _NO, _NO, _NO, _YES)
            )
            self._agent_action, self._unreported_reward = None, 0.0
        if self.is_over:
            self._believed = self._actor.player.decide(seen, noisy=False)
            return
        action = self._actor.act(seen)
        self._agent_action = int(self.partner.task.spec.action.to_native(action.numpy())[0])
        # In the middle of a hand, the belief would give the agent's cards away.
        if not self.game.takes_turns:
            self._believed = self._actor.decision

    def _blank_view(self) -> Observation:
        return self._view(np.zeros((1, self.partner.task.spec.obs_size), np.float32), None)

    def _view(self, obs: Array, mask: Array | None) -> Observation:
        labels = torch.full((1, len(self.game.seats) - 1), -1)
        legal = None if mask is None else torch.from_numpy(np.array(mask, bool))
        return Observation(torch.from_numpy(obs), _FIRST, _FIRST, labels, legal)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
