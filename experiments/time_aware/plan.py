"""Every stage's settings, checked before any work starts."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, Self

import pydantic
import torch

from environment import GameSettings, Settings, Task, UserError
from environment.common.errors import NoEffect
from environment.common.settings import Count, flag
from environment.time_aware import Bounds, restartable_game
from evaluation.invocation import take
from evaluation.tasks import choose_task
from evaluation.time_aware.measuring import BoundsSettings
from evaluation.time_aware.scoring import ScoringSettings
from experiments.stages import may_report_success
from learning import Config, configure
from learning.algo.losses.advice import AdviceSettings
from learning.checkpoints.trained import Trained, new_policy, require_same_spaces
from learning.config.signal_names import no_success
from learning.model.distributions import uniform_actions

PLAIN, FASTEST, DISTIL, PUNCTUAL = TRAINED_STAGES = ("plain", "fastest", "distil", "punctual")
STARTS_FROM = {FASTEST: "init_from", DISTIL: "distil_from", PUNCTUAL: "init_from"}
_SET_HERE = ("time_mode", "time_bounds", "distil_from", "low_level_policy")
_FOR_THE_FIRST_STAGE = (
    *("init_from", "reset_critic", "curriculum", "no_curriculum"),
    *AdviceSettings.model_fields,  # A controller knows nothing of the schedule.
)
_STAND_IN = Bounds(seconds=(1,), peaks=(1,), entries=(0,), first_obs=((0,),), starts=((0,),))
_ARM = {
    "bounds_starts": 1000,
    "bounds_repeats": 3,
    "test_episodes": 200,
    "outside_physics": {"mass_scale": 3},
    "disturbance": {"object_push": 5},
    "physics_ranges": {"mass_scale": [1, 3, 6, 10]},
}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "Crane": {
        "bounds_starts": 2000,
        "bounds_entries": (0, 1),
        "outside_physics": {"rope_length": [0.36, 0.4], "payload_mass": [2, 3]},
        "disturbance": {"push_speed": 0.3},
        "physics_ranges": {
            "rope_length": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
            "payload_mass": [1, 3, 10],
        },
    },
    # The entries are the joint targets, and the objects' positions or the way between them.
    "Drawer": {
        **_ARM,
        "bounds_entries": (*range(14, 21), 32, 33),
        "outside_physics": {"drawer_friction": 5, "mass_scale": 2},
        "disturbance": {"object_push": 20},
        "physics_ranges": {"drawer_friction": [1.4, 5, 10, 20]},
    },
    "CubeStack": _ARM | {"bounds_entries": (*range(14, 21), 29, 30, 36, 37)},
    "Pour": _ARM | {"bounds_entries": (36, 37)},
}


class StageSettings(Settings):
    """Stages (one value for each that trains: plain, fastest, distil, punctual)"""

    stage_recipes: tuple[str, ...] = tuple(f"time_{stage}" for stage in TRAINED_STAGES)
    """Their recipes, by name or file."""
    stage_steps: tuple[Count, ...] = ()
    """Their environment steps, in place of the recipes'."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.changed():
            if len(getattr(self, name)) != len(TRAINED_STAGES):
                raise ValueError(f"{flag(name)} takes four values: {', '.join(TRAINED_STAGES)}.")
        return self


GROUPS = (StageSettings, BoundsSettings, ScoringSettings)


class Plan:
    """A training flag serves every stage in which it has an effect."""

    def __init__(self, env_name: str, flags: Mapping[str, Any]) -> None:
        self._env_name, self._flags = env_name, _DEFAULTS.get(env_name, {}) | dict(flags)
        self._stages = take(StageSettings, self._flags)
        self.bounds = take(BoundsSettings, self._flags)
        self.scoring = take(ScoringSettings, self._flags)
        if taken := [name for name in _SET_HERE if name in self._flags]:
            raise UserError(f"The stages set {flag(taken[0])} themselves. With it, use train.py.")
        if "finish_in" in self._flags:
            raise UserError("The stages train for every schedule. Give --finish-in to `evaluate`.")
        if "costs" in self._flags:
            raise UserError(
                "--costs would replace the bound on instability. List your own beside "
                "`instability_cost` in the last of --stage-recipes."
            )
        if self._stages.stage_steps and "num_env_steps" in self._flags:
            raise UserError("Give either --stage-steps or --num-env-steps, which is each stage's.")
        self._unused: dict[str, dict[str, NoEffect]] = {stage: {} for stage in TRAINED_STAGES}
        configs = {stage: self.config(stage, "to come", _STAND_IN) for stage in TRAINED_STAGES}
        for name, refusal in self._unused[PUNCTUAL].items():
            if all(name in unused for unused in self._unused.values()):
                raise refusal
        if not may_report_success(configs[PLAIN].task()):
            raise no_success("Time awareness")
        self._check_task(configs[FASTEST].task())
        self._check_conditions(configs[FASTEST])

    def config(self, stage: str, source: str | None, bounds: Bounds | None) -> Config:
        """`source` is the checkpoint that a stage after the first starts from."""
        number, flags = TRAINED_STAGES.index(stage), dict(self._flags)
        if stage == PLAIN and not flags.get("init_from"):
            flags.pop("critic_warmup_updates", None)  # There is no actor yet to protect.
        if stage != PLAIN:
            flags = {name: flags[name] for name in flags if name not in _FOR_THE_FIRST_STAGE}
            flags |= {"time_mode": stage, STARTS_FROM[stage]: source}
        if stage == PUNCTUAL:
            flags["time_bounds"] = bounds
        if self._stages.stage_steps:
            flags["num_env_steps"] = self._stages.stage_steps[number]
        while True:
            try:
                return configure(self._env_name, self._stages.stage_recipes[number], **flags)
            except NoEffect as refusal:
                may_serve_another = self._flags.keys() - _FOR_THE_FIRST_STAGE
                if refusal.name not in may_serve_another & flags.keys():
                    raise
                self._unused[stage][refusal.name] = refusal
                del flags[refusal.name]

    def _check_task(self, task: Task) -> None:
        """One step shows whether it reports its instability."""
        if max(self.bounds.bounds_entries, default=0) >= task.spec.obs_size:
            raise UserError(f"--bounds-entries: the entries are 0 to {task.spec.obs_size - 1}.")
        with closing(task.make(task.pools.train, 1)) as env:
            if not restartable_game(env):
                self.bounds.needs("a task that can repeat a start", "bounds_repeats")
            action, still = task.spec.action, torch.zeros(1, task.spec.action.parts)
            mask = env.observe().mask
            env.step(uniform_actions(action, 1, mask) if action.has_choices else still)

    def _check_conditions(self, config: Config) -> None:
        spec = config.task().spec
        untrained = Trained(new_policy(config, spec), None, [], 0)
        points = [("physics_ranges", changes) for *_, changes in self.scoring.physics_points]
        for name, changes in [*self.scoring.conditions.items(), *points]:
            try:
                if foreign := changes.keys() - type(config[GameSettings]).model_fields.keys():
                    raise UserError(f"{min(foreign)} is not a setting of {self._env_name}.")
                require_same_spaces(spec, choose_task(untrained, changes).spec, "The agent")
            except UserError as error:
                raise UserError(f"{flag(name)}: {error}") from None
