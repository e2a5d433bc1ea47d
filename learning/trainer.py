"""The state of training, and one turn of its loop: collect, learn, refresh."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from environment import BatchedEnv, EnvSpec, UserError
from environment.common.arrays import child_seed
from environment.common.global_random import Generators, global_generators_kept
from environment.vector.pool_env import Matchmaker
from learning import runtime
from learning.algo.base import ALGORITHMS, RolledBack
from learning.algo.pace import Classifier
from learning.algo.parts import (
    OBJECTIVES,
    Callback,
    Loss,
    Setup,
    has_usual_switch,
    notes_on_switches,
)
from learning.algo.pretrained import BestResponses, PretrainedSettings
from learning.checkpoints import warm_start
from learning.checkpoints.trained import Trained, describe_pool, new_policy, require_same_spaces
from learning.collector import Collector, fields_read, needed_watch
from learning.config.device import choose_device
from learning.config.memory import require_memory
from learning.config.monitoring import MonitorSettings
from learning.config.signal_names import check_first_episodes
from learning.metrics import EpisodeWindow
from learning.model.network import NetworkSettings
from learning.settings import Config, ModeSettings, RunSettings
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutSettings, RolloutStorage
from learning.teachers.settings import TeacherSettings
from learning.teachers.stage import TeacherStage

ROLLBACKS_BEFORE_A_WARNING = 3


class Trainer:
    """A new run, or with `saved`, a checkpoint's continuation. It touches no files of its own.

    It has its own random numbers: nothing else in the process changes them, or is changed.
    """

    was_rolled_back = False
    """Whether the last update was undone."""
    _rollbacks_in_a_row = 0
    _teachers: TeacherStage | None = None

    def __init__(
        self,
        config: Config,
        saved: dict[str, Any] | None = None,
        *,
        matchmaker: Matchmaker | None = None,
        wrap: Callable[[BatchedEnv], BatchedEnv] = lambda env: env,
        device: torch.device | None = None,
    ) -> None:
        """A teacher's trainer is given its peers by `matchmaker`, examined through `wrap`, and
        put on its student's `device`."""
        run, self.config = config[RunSettings], config
        if run.device.startswith("cuda"):
            runtime.require_gpu(run.device)
        offered = runtime.prepare(run.threads, run.may_use_gpu, run.cuda_deterministic)
        self._generators = Generators(run.seed, child_seed(run.seed, saved["step"] if saved else 0))
        with self._generators:
            with global_generators_kept():
                self.task = config.task()
                spec = self.task.training_spec
            device = device or choose_device(config, spec, offered)
            self._build(device, saved, matchmaker, wrap)
        self._is_checked = self.step > 0
        if saved:
            self._generators.cpu = saved["random"]
            if saved["cuda_random"] is not None and device.type == "cuda":
                self._generators.cuda = saved["cuda_random"]

    def _build(
        self,
        device: torch.device,
        saved: dict[str, Any] | None,
        matchmaker: Matchmaker | None,
        wrap: Callable[[BatchedEnv], BatchedEnv],
    ) -> None:
        config, run, spec = self.config, self.config[RunSettings], self.task.training_spec
        self.task.notes += config[NetworkSettings].picture_notes(spec) + notes_on_switches(config)
        if side := config.to_dict().get("picture_size"):
            self.task.notes.append(
                f"--picture-size shrinks pictures to {side} pixels a side or less."
            )
        require_memory(config, spec, device)
        self.policy = new_policy(config, spec).to(device)
        num_rows = config[RolloutSettings].num_rows(spec)
        self.setup = Setup(
            self.policy, num_rows, run.num_env_steps, run.seed, self.task.pools.train
        )
        self.setup.generators, self.rollout_size = self._generators, self.setup.rollout_size
        self.setup.window = EpisodeWindow(config[MonitorSettings].score_window)
        if config[TeacherSettings].teacher_steps:
            self._teachers = TeacherStage(self.setup, Trainer, saved and saved["teachers"])
            self.setup.total_steps -= self._teacher_steps
        if saved:
            self.setup.step = saved["step"] - self._teacher_steps
            self.setup.kept = dict(saved["kept"])
            self.setup.window.episodes = saved["window"]
        for name in _wanted_parts(config, spec, saved):
            self.setup.objectives[name] = OBJECTIVES[name](self.setup).to(device)
        self.callbacks = self.setup.parts(Callback)
        self._objectives = nn.ModuleDict(self.setup.objectives)
        self._take_pretrained(saved)
        self.algorithm = ALGORITHMS[run.algo](self.setup)
        env = self.task.make_for_training(
            num_rows,
            child_seed(run.seed, self.step),
            period_episodes=config[HistorySettings].history_size,
            device=device,
            watch=needed_watch(self.setup),
            matchmaker=matchmaker or self.setup.matchmaker,
            level=self.setup.level,
        )
        try:
            self.collector = Collector(wrap(env), self.algorithm)
            if saved:
                self._restore(saved)
        except BaseException:
            env.close()
            if self._teachers:
                self._teachers.close()
            raise

    @property
    def step(self) -> int:
        """Environment steps so far, those of any teachers included."""
        return self.setup.step + self._teacher_steps

    @property
    def last_step(self) -> int:
        """Where `step` is expected to end, after whole rollouts."""
        first = self._teachers.planned_steps if self._teachers else 0
        rollouts = -(-(self.config[RunSettings].num_env_steps - first) // self.rollout_size)
        return max(first + rollouts * self.rollout_size, self.step)

    @property
    def trains_teachers(self) -> bool:
        """Whether the policy itself has yet to start learning."""
        return self._teachers is not None and not self._teachers.is_over

    @property
    def _teacher_steps(self) -> int:
        return self._teachers.step if self._teachers else 0

    def update(self) -> None:
        """Learn from one rollout. Its figures go to `setup.logger`."""
        with self._generators:
            self._update()
        if not self._is_checked:
            self._is_checked = check_first_episodes(self.config, self.setup.logger)

    def _update(self) -> None:
        algorithm, setup = self.algorithm, self.setup
        if self._teachers and self.trains_teachers:
            self._teachers.update()
            setup.total_steps = self.config[RunSettings].num_env_steps - self._teacher_steps
            return
        algorithm.optimiser.follow_schedule(setup.step, setup.total_steps)
        self._skip_unread_advice()
        rollout = algorithm.stored_rollout() or self.collector.collect()
        setup.nominations.clear()
        self.was_rolled_back = not self._learn(rollout)
        if not self.was_rolled_back:
            if self.collector.episodes is not None:
                setup.window.add(self.collector.episodes)
            for callback in self.callbacks:
                callback.after_update(rollout)
        self._require_finite_weights()
        self.collector.refresh()
        setup.logger.add("optimiser/lr", algorithm.optimiser.rate)
        setup.step += self.rollout_size

    def trained(self) -> Trained:
        """The policy as it is now, for evaluation. Outside self-play it shares the weights."""
        return self._whole().seated()

    def state_dict(self) -> dict[str, Any]:
        """All that an exact resume needs, as tensors and plain data: the `saved` of a new one."""
        teachers = self.setup.best_responses
        on_gpu = self.policy.device.type == "cuda"
        return self._whole().state_dict() | {
            "best_responses": teachers
            and Trained(teachers.policy, None, teachers.pool, 0).state_dict(),
            "teachers": self._teachers and self._teachers.state_dict(),
            "parts": list(self.setup.objectives),
            "objectives": self._objectives.state_dict(),
            "algorithm": self.algorithm.state_dict(),
            "collector": self.collector.state_dict(),
            "tally": self.setup.logger.state_dict(),
            "window": self.setup.window.episodes,
            "kept": self.setup.kept,
            "random": self._generators.cpu,
            "cuda_random": self._generators.cuda if on_gpu else None,
        }

    def close(self) -> None:
        """Close the environments, and stop their workers."""
        self.collector.env.close()
        if self._teachers:
            self._teachers.close()

    def _skip_unread_advice(self) -> None:
        """The other signals are logged. A plug-in or a callback need not say what it reads."""
        env, readers = (
            self.collector.env,
            [self.algorithm, *self.callbacks, *self.algorithm.objectives],
        )
        are_ours = all(type(each).__module__.startswith("learning.") for each in readers)
        is_unread = are_ours and "advice" not in fields_read(self.setup)
        env.unwrapped.skip_signals(env.spec.advice_signals if is_unread else ())

    def _learn(self, rollout: RolloutStorage) -> bool:
        """False if the update was undone."""
        with torch.no_grad():
            for part in self.setup.parts(Loss):
                part.prepare(rollout)
            for callback in self.callbacks:
                callback.before_update(rollout)
        self.policy.train(self.policy.encoder_learns)
        try:
            self.algorithm.update(rollout)
        except RolledBack:
            self.setup.logger.count("optimiser/rollbacks")
            self._rollbacks_in_a_row += 1
            if self._rollbacks_in_a_row == ROLLBACKS_BEFORE_A_WARNING:
                print(
                    f"warning: {ROLLBACKS_BEFORE_A_WARNING} updates in a row were rolled back, so "
                    "nothing is being learned. Lower --lr, or raise --rollback-kl.",
                    file=sys.stderr,
                )
            return False
        finally:
            self.policy.eval()
        self._rollbacks_in_a_row = 0
        return True

    def _whole(self) -> Trained:
        pool = describe_pool(self.task.pools.train)
        whole = Trained(self.policy, self._classifier(), pool, self.step)
        whole.teacher_steps, whole.member = self._teacher_steps, self.setup.member
        return whole

    def _restore(self, saved: dict[str, Any]) -> None:
        before = Trained.from_state(saved, "The checkpoint").policy
        require_same_spaces(before.spec, self.policy.spec, "The checkpoint")
        self.policy.load_state_dict(saved["policy"])
        self._objectives.load_state_dict(saved["objectives"])
        self.algorithm.load_state_dict(saved["algorithm"])
        self.collector.load_state_dict(saved["collector"])
        self.setup.logger.load_state_dict(saved["tally"], self.policy.device)
        if self._teachers:
            self._teachers.restore()

    def _take_pretrained(self, saved: dict[str, Any] | None) -> None:
        """Freeze what is pretrained; a resumed run has those weights in its own checkpoint."""
        policy, pretrained = self.policy, self.config[PretrainedSettings]
        if (source := self.config[RunSettings].init_from) and not saved:
            warm_start.adopt_policy(policy, self._classifier(), source)
        if policy.obs_moments and self.config[RunSettings].freeze_obs_normalizer:
            policy.obs_moments.is_frozen = True
        if pretrained.pretrained_encoder_dir:
            assert policy.encoder and policy.latent
            if not saved:
                warm_start.adopt_encoder(
                    policy, self._classifier(), pretrained.pretrained_encoder_dir
                )
            policy.encoder_learns = False
            policy.encoder.requires_grad_(False)
            policy.latent.requires_grad_(False)
            for moments in filter(None, (policy.obs_moments, policy.reward_moments)):
                moments.is_frozen = True
        if not pretrained.pretrained_policy_dir:
            return
        if saved:
            run = Trained.from_state(saved["best_responses"], "The checkpoint")
            teachers = BestResponses(run.policy, run.pool)
        else:
            teachers = warm_start.load_best_responses(pretrained.pretrained_policy_dir, self.task)
        teachers.policy.to(policy.device)
        self.setup.best_responses = teachers
        mode = self.config[ModeSettings]
        if mode.latent_training and policy.critic and not mode.use_latent_critic:
            warm_start.adopt_critics(policy, teachers)
            policy.critic.requires_grad_(False)
        elif not mode.from_best_responses and not any(
            objective.uses_best_responses for objective in self.setup.objectives.values()
        ):
            raise UserError(
                "--pretrained-policy-dir has no effect without VBPE, soft imitation, "
                "--auxiliary-value-pred-coef or per-opponent critics."
            )

    def _classifier(self) -> Classifier | None:
        return next((m for m in self._objectives.modules() if isinstance(m, Classifier)), None)

    def _require_finite_weights(self) -> None:
        with torch.no_grad():
            if not torch.stack([p.sum() for p in self.policy.parameters()]).isfinite().all():
                raise UserError(
                    f"Training diverged after step {self.step:,}: the weights are no longer "
                    "finite. Try a lower --lr or --reward-scale, or --normalize-obs."
                )


def _wanted_parts(config: Config, spec: EnvSpec, saved: dict[str, Any] | None) -> list[str]:
    """A resumed run keeps its parts. One that did not list them had those with changed settings."""
    if saved and "parts" in saved:
        return list(saved["parts"])
    return [
        name
        for name, part in OBJECTIVES.items()
        if (
            config[part.Settings].changed()
            if saved and has_usual_switch(part)
            else part.is_wanted(config, spec)
        )
    ]
