"""The cost channels of a constrained task, each of which gets a critic."""

from typing import Annotated

from environment import EnvSpec, UserError
from environment.common.settings import Limit, Share, Weight, flag
from learning.settings import CheckedSettings, Config, ModeSettings

_FOR_EACH_CHANNEL = ("cost_gammas", "cost_penalties", "cost_limits")


class CostSettings(CheckedSettings):
    """Constraints (P3O; each list has one value for each cost, or one for all)"""

    costs: tuple[str, ...] = ()
    """The signals, or keys of `info`, to keep down: such as `cost`, or `cost/0 cost/1`."""
    cost_gammas: tuple[Share, ...] = (0.99,)
    """Their discounts."""
    cost_penalties: tuple[Weight, ...] = (1.0,)
    """κ: the weights of their violations."""
    cost_limits: tuple[Annotated[Weight, Limit(1e38)], ...] = (0.0,)
    """The discounted cost that each may reach."""
    normalize_costs: bool = False
    """Divide each cost by the running std of its discounted sum."""

    def for_each(self, name: str) -> tuple[float, ...]:
        values: tuple[float, ...] = getattr(self, name)
        return values * (len(self.costs) // len(values))

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not self.costs:
            self.needs("--costs")
            return
        if config[ModeSettings].individual and spec.num_policies > 1:
            self.needs("a single policy", "normalize_costs")
        if len(set(self.costs)) < len(self.costs):
            raise UserError("--costs names a cost twice.")
        for name in _FOR_EACH_CHANNEL:
            if len(getattr(self, name)) not in (1, len(self.costs)):
                raise UserError(
                    f"{flag(name)} takes one value, or one for each of the {len(self.costs)} "
                    "--costs."
                )
        limits = zip(self.for_each("cost_gammas"), self.for_each("cost_limits"), strict=True)
        if any(limit and gamma == 1 for gamma, limit in limits):
            raise UserError("--cost-limits needs --cost-gammas below 1: P3O weighs it by 1 − γ.")
