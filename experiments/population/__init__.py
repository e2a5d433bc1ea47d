"""Pools of learned peers: from self-play seeds, or from a maker's members."""

from experiments.population.seeds import (
    OUTPUTS,
    STAGES,
    Member,
    PopulationSettings,
    Stage,
    choose_stages,
    plan_population,
    write_pool,
)

__all__ = [
    "OUTPUTS",
    "STAGES",
    "Member",
    "PopulationSettings",
    "Stage",
    "choose_stages",
    "plan_population",
    "write_pool",
]
