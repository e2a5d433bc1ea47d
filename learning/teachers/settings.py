"""How long teachers train, how much they are imitated, and the settings of their own runs."""

import math
from typing import Annotated, Any

from environment import WRAPPERS, EnvSpec, GameSettings, Settings
from environment.common.arrays import child_seed
from environment.common.errors import UserError
from environment.common.settings import Count, Duration, Limit, Weight, steps_of
from learning.algo.optimiser import OptimiserSettings
from learning.algo.pace import ClassificationSettings
from learning.algo.ppo import PPOSettings
from learning.algo.pretrained import PretrainedSettings
from learning.algo.reward_shapers import DesireSettings, RewardTermSettings
from learning.config.configuration import restore_config
from learning.model.costs import CostSettings
from learning.model.distributions import ActionSettings
from learning.model.encoder.batched import reads_history
from learning.settings import CheckedSettings, Config, RunSettings
from learning.storage.rollout import RolloutSettings

ROLLOUT_STEPS = 40
"""A teacher has no periods to keep whole, and learns sooner from short rollouts."""
IDENTITY_WEIGHT, MOST_IDENTITY_SCALE = 2.5, 25.0
"""A specialist's identity input has this norm, against a standardised observation's."""
_SEED_PURPOSE = 7
_INHERITED = (
    *("env_name", "threads", "device", "cuda", "cuda_deterministic", "num_processes", "gamma"),
    "memory_check",
    *("history_size", "normalize_obs", "obs_clip", "normalize_reward", "reward_scale"),
    *("hidden_dims", "act_func", "hidden_channels", "kernel_sizes", "strides", "paddings"),
    *("channel_axis", "network"),
)


class TeacherSettings(CheckedSettings):
    """Learned teachers (the rapport method)"""

    teacher_steps: Duration = 0
    """At most this much of --num-env-steps first trains teachers, which are told who the peer is.
    The student gets the rest, and its schedules count only its own steps."""
    max_teachers: Annotated[Count, Limit(1000)] = 3
    """While some peers are served much worse than others, a fresh teacher is trained for them.
    Each of these many gets an equal part of --teacher-steps."""
    teacher_handover: bool = True
    """The student's hidden layers start as the first teacher's ended."""
    imitation_coef: Weight = 1.0
    """Weight of the student's cross-entropy against its peer's teacher."""
    imitation_decay_steps: Duration = "60%"
    """That weight falls linearly to zero over this many steps."""
    imitation_gate: bool = True
    """Imitate only as far as the student knows the peer, and never in a period's first episode."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        run = config[RunSettings]
        if spec.pool_size == 1 or spec.learning_seats:
            self.needs("several training peers")
        if config[CostSettings].costs:
            self.needs("a task without --costs")
        if not (reads_history(config) and config[ClassificationSettings].auxiliary_policy_cls_coef):
            self.needs("an encoder that reads the history, and --auxiliary-policy-cls-coef")
        if not self.teacher_steps:
            self.needs("--teacher-steps")
        if _has_own_start(config):
            self.needs("a student that starts afresh", "teacher_handover")
        if not self.imitation_coef:
            self.needs("--imitation-coef", "imitation_decay_steps", "imitation_gate")
        if steps_of(self.teacher_steps, run.num_env_steps) >= run.num_env_steps:
            raise UserError("--teacher-steps leaves none of --num-env-steps to the student.")


def _has_own_start(student: Config) -> bool:
    return bool(student[RunSettings].init_from or student[PretrainedSettings].changed())


def hands_over(student: Config) -> bool:
    return student[TeacherSettings].teacher_handover and not _has_own_start(student)


def teacher_config(student: Config, spec: EnvSpec, number: int, steps: int) -> Config:
    """The settings of the teacher with this number, counted from 0."""
    seed = child_seed(student[RunSettings].seed, _SEED_PURPOSE, number)
    values = _told_the_peer(student, seed, steps)
    if number or not hands_over(student):
        values = _as_explorer(values)
    return restore_config(_as_specialist(values, spec) if number else values)


def _told_the_peer(student: Config, seed: int, steps: int) -> dict[str, Any]:
    """A teacher's settings: the student's game, rewards, networks and optimiser, with the peer's
    identity in place of a history."""
    groups: list[type[Settings]] = [GameSettings, OptimiserSettings, PPOSettings, ActionSettings]
    groups += [DesireSettings, RewardTermSettings, *(each.Settings for each in WRAPPERS.values())]
    values = {name: value for name, value in student.to_dict().items() if name in _INHERITED}
    for group in groups:
        values |= student[group].model_dump()
    ppo, student_steps = student[PPOSettings], student[RolloutSettings].num_steps
    num_steps = min(student_steps, ROLLOUT_STEPS)
    return values | {
        "seed": seed,
        "num_env_steps": steps,
        "latent_training": True,
        "e2e_obj": True,
        "use_latent_critic": True,
        "identity_encoder": True,
        "num_steps": num_steps,
        "num_mini_batch": math.ceil(ppo.num_mini_batch * num_steps / student_steps),
        "lr_decay_steps": None,
        "ent_coef_decay_steps": ppo.ent_coef_decay_steps and steps,
    }


def _as_explorer(values: dict[str, Any]) -> dict[str, Any]:
    """For a teacher whose layers are not handed over, and so can be those that settle latest."""
    return values | {
        "act_func": "tanh",
        "entropy_coef": 1.5 * values["entropy_coef"],
        "ent_coef_final": 1.5 * values["ent_coef_final"],
    }


def _as_specialist(values: dict[str, Any], spec: EnvSpec) -> dict[str, Any]:
    """For the teachers after the first.

    A plain one-hot identity lets a teacher share all that it learns between peers, but also settle
    on one way to play with all of them. A large one makes it try something else with each.
    """
    scale = min(IDENTITY_WEIGHT * math.sqrt(spec.obs_size), MOST_IDENTITY_SCALE)
    return values | {"identity_scale": scale, "lr": values["lr"] / 2}
