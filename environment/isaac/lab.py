"""The contract of Isaac Lab and mjlab, which reset within the step that ends an episode."""

from typing import Any

import torch
from torch import Tensor

from environment.isaac.reading import Groups, Views, read_column, read_signals
from environment.isaac.simulator import Simulator, Transition, accepted, core_of, unpack, where_done


class LabSimulator(Simulator):
    keys = {"obs": ("policy", "actor"), "state": ("critic",)}  # noqa: RUF012 (a ClassVar)

    def __init__(self, env: Any, groups: Groups) -> None:
        core = core_of(env)
        first = _observations(env.reset())
        seconds = getattr(core, "step_dt", None)
        super().__init__(env, first, groups, core.single_action_space, seconds)
        config = getattr(core, "cfg", None)
        self._resets_itself = getattr(config, "auto_reset", getattr(core, "auto_reset", True))
        self._limit_is_terminal = getattr(config, "is_finite_horizon", False)
        self._views = self.reader.read(first)
        if not (getattr(config, "compute_final_obs", True) or self._limit_is_terminal):
            self.notes.append(
                "Time-outs are bootstrapped from the observation before the last step. For the "
                "true final one, set cfg.compute_final_obs = True in the factory."
            )

    @staticmethod
    def fits(core: Any) -> bool:
        return hasattr(core, "single_action_space")

    def restart(self, seed: int | None) -> Views:
        options = {} if seed is None else accepted(self.env.reset, {"seed": seed})
        self._views = self.reader.read(_observations(self.env.reset(**options)))
        return self._views

    def step(self, action: Tensor) -> Transition:
        names = "observations", "reward", "terminated", "truncated", "extras"
        observations, reward, *endings, extras = unpack(self.env.step(action), "step", *names)
        reward = read_column(reward, "reward", self.num_envs, torch.float32)
        terminated, truncated = (
            read_column(flags, name, self.num_envs, torch.bool)
            for flags, name in zip(endings, names[2:4], strict=True)
        )
        done, signals = terminated | truncated, read_signals(extras, self.num_envs)
        final = following = self.reader.read(observations)
        if self._resets_itself:
            given = extras.get("final_obs")
            last = self._views if given is None else self._final(given)
            final = where_done(done, last, following)
        elif done.any():
            first = _observations(self.env.reset(env_ids=done.nonzero()[:, 0]))
            following = where_done(done, self.reader.read(first), final)
        self._views = following
        terminated = done if self._limit_is_terminal else terminated
        return Transition(
            following, final, reward, terminated, done & ~terminated, self._flags(True), signals
        )

    def _final(self, given: Any) -> Views:
        """A view with a group that is not among the final ones keeps its value before the step."""
        groups = dict.fromkeys(self.keys["obs"], given) if isinstance(given, Tensor) else given
        return self._views | self.reader.read(groups, partly=True)


def _observations(returned: Any) -> Any:
    return unpack(returned, "reset", "observations", "extras")[0]
