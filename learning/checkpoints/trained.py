"""The part of a checkpoint that plays: a policy, its settings and its classifier."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from environment import EnvSpec, GameSettings, Task, UserError
from environment.common.paths import user_path
from environment.common.settings import steps_of
from environment.pools.peers import Pool
from learning.algo.base import ALGORITHMS
from learning.algo.pace import ClassificationSettings, Classifier
from learning.config.configuration import restore_config
from learning.config.plugins import require_named_code
from learning.files import checkpoint
from learning.model.inputs import InputSettings, is_privileged
from learning.model.policy import LatentPolicy
from learning.settings import Config, ModeSettings, RunSettings


@dataclass
class Trained:
    """A policy with what is needed to play and score it. `Trained.load(run)` reads one."""

    policy: LatentPolicy
    classifier: Classifier | None
    pool: list[str]
    """The training peer sets, from `describe_pool`."""
    step: int
    whole: "Trained | None" = None
    """After `seated`: the self-play agent with all its seats."""
    teacher_steps: int = 0
    """Those of `step` that trained its teachers."""
    member: int = 0
    """Which of a self-play agent's `--num-policies` plays."""

    @classmethod
    def load(
        cls,
        path: str | Path,
        seat: int | None = None,
        member: int | None = None,
        needs_game: bool = True,
    ) -> "Trained":
        """From a checkpoint file, or from a run folder's latest one: `seated`, and on the CPU.

        Without `needs_game`, its game need not be registered. It can then act, but has no `task`.
        """
        path = checkpoint.locate(path)
        return cls.from_state(checkpoint.read(path), path, needs_game).seated(seat, member)

    @classmethod
    def from_state(
        cls, state: dict[str, Any], source: Path | str, needs_game: bool = True
    ) -> "Trained":
        # Building draws first weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            try:
                policy = new_policy(
                    restore_config(state["config"], needs_game), EnvSpec.from_dict(state["spec"])
                )
                policy.load_state_dict(state["policy"])
                classifier = None
                if state["classifier"]:
                    classifier = Classifier.for_policy(policy)
                    classifier.load_state_dict(state["classifier"])
                    classifier.requires_grad_(False)
                counts = {name: state.get(name, 0) for name in ("teacher_steps", "member")}
                policy.requires_grad_(False)
                return cls(policy, classifier, state["pool"], state["step"], **counts)
            except (KeyError, TypeError, RuntimeError) as error:
                raise UserError(f"{source} is damaged: {error!r:.200}") from None

    def seated(self, seat: int | None = None, member: int | None = None) -> "Trained":
        """A self-play agent as one of its policies in one seat, by default its `--player-id`, on
        the CPU. Any other agent is given back as it is."""
        whole, game = self.whole or self, self.config[GameSettings]
        spec, member = whole.policy.spec, self.member if member is None else member
        if not 0 <= member < game.num_policies:
            raise UserError(f"This agent's members are 0 to {game.num_policies - 1}.")
        if not spec.learning_seats:
            return self
        seat = game.player_id if seat is None else seat
        if not 0 <= seat < len(spec.learning_seats):
            raise UserError(f"This agent's seats are 0 to {len(spec.learning_seats) - 1}.")
        own = spec.learning_seats[seat]
        alone = dataclasses.replace(
            spec,
            observation=own.observation,
            action=own.action,
            learning_seats=(),
            self_play_policies=0,
            state_size=0,
        )
        with torch.random.fork_rng(devices=[]):
            policy = new_policy(self.config, alone).requires_grad_(False)
        weights = whole.policy.state_dict()
        policy_id = seat * game.num_policies * game.separate_model + member
        for name, target in policy.state_dict().items():
            is_shared = spec.num_policies == 1 or "_moments." in name
            weight = weights[name] if is_shared else weights[name][[policy_id]]
            # What is cut away served the padding of a narrower seat, or told critics of partners.
            target.copy_(weight[tuple(map(slice, target.shape))])
        return Trained(policy, None, self.pool, self.step, whole, member=member)

    def to(self, device: torch.device) -> "Trained":
        """Move its networks."""
        for module in filter(None, (self.policy, self.classifier)):
            module.to(device)
        return self

    def save(self, path: str | Path) -> None:
        """A small checkpoint that can play, and start a run by `--init-from`, but not resume."""
        if (file := user_path(path)).is_dir():
            raise UserError(f"{path} is a folder: name a file, such as agent.pt.")
        state = dataclasses.replace(self.whole or self, member=self.member).state_dict()
        checkpoint.write_atomically(file, checkpoint.serialise(state))

    @property
    def config(self) -> Config:
        return self.policy.config

    @property
    def is_privileged(self) -> bool:
        """Whether its scores must be marked "privileged history"."""
        return is_privileged(self.config)

    @property
    def is_warming_up(self) -> bool:
        """Whether only teachers, or only the classifier, have been trained so far."""
        own_total = self.config[RunSettings].num_env_steps - self.teacher_steps
        warmup = steps_of(self.config[ClassificationSettings].policy_cls_warmup_steps, own_total)
        return self.step <= self.teacher_steps + warmup > 0

    @property
    def is_best_response(self) -> bool:
        """Whether it is meant for its training peers alone, and so is scored against them."""
        has_one_opponent = self.config[GameSettings].opponent_id is not None
        return self.policy.knows_peer or (has_one_opponent and self.config[ModeSettings].individual)

    def task(self) -> Task:
        """The environment that it was trained in."""
        name, settings = self.config[RunSettings].env_name, self.config[GameSettings]
        require_named_code(name, settings.model_dump())
        task = self.config.task()
        require_same_spaces(self.policy.spec, task.spec, "The agent")
        return task

    def state_dict(self) -> dict[str, Any]:
        return {
            "config": self.config.to_dict(),
            "spec": self.policy.spec.to_dict(),
            "policy": self.policy.state_dict(),
            "classifier": self.classifier and self.classifier.state_dict(),
            "pool": self.pool,
            "step": self.step,
            "teacher_steps": self.teacher_steps,
        } | ({"member": self.member} if self.member else {})


def new_policy(config: Config, spec: EnvSpec) -> LatentPolicy:
    return LatentPolicy(config, spec, ALGORITHMS[config[RunSettings].algo].outputs(config))


def remembers(policy: LatentPolicy) -> bool:
    """Whether its actions depend on earlier steps."""
    sees_last_step = policy.config[InputSettings].size(policy.spec) > policy.spec.obs_size
    return policy.reads_history or bool(policy.hidden_state_size or policy.belief) or sees_last_step


def describe_pool(pool: Pool) -> list[str]:
    """A text for each peer set that is equal for equal peers."""
    parameters = ([dict(peer.parameters) for peer in peer_set.peers] for peer_set in pool)
    return [json.dumps(peers, sort_keys=True, default=str) for peers in parameters]


def require_same_spaces(saved: EnvSpec, wanted: EnvSpec, what: str) -> None:
    if saved.obs_size != wanted.obs_size:
        raise UserError(
            f"{what} was trained on an observation size of {saved.obs_size}, but this "
            f"environment's is {wanted.obs_size}."
        )
    if saved.action != wanted.action:
        raise UserError(f"{what} was trained for another action space than this environment's.")
