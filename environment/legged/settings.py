"""The legged task's settings. Lengths are in metres, and times in seconds."""

from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic
from pydantic import Field

from environment.common.errors import did_you_mean
from environment.common.paths import user_path
from environment.common.settings import Horizon, Settings, Share, Threshold, flag
from environment.game import GameSettings

ROBOTS = ("quadruped", "spot", "anymal")

Points = Annotated[int, Field(ge=1, le=100)]
Metres = Annotated[float, Field(ge=-100, le=100)]
Rate = Annotated[float, Field(ge=0, le=1e6)]


class LeggedSettings(GameSettings):
    """LeggedForward (lengths are in metres; rewards and costs are for one step)"""

    robot: str = "quadruped"
    """`quadruped` (built in), Menagerie's `spot` or `anymal`, or an XML file with a free joint."""
    scene: Literal["flat", "gaps", "file"] = "flat"
    """Endless ground, platforms with gaps between them, or the terrain in the --robot file."""
    gap_widths: tuple[Annotated[float, Field(ge=0, le=5)], ...] = (0.3, 1.0)
    """The narrowest and the widest gap. A curriculum's level multiplies both."""
    horizon: Horizon = 3200
    """Steps before an episode is truncated."""
    timestep: Annotated[float, Field(ge=1e-5, le=0.1)] = 0.002
    """Seconds in a step of the physics."""
    frame_skip: Annotated[int, Field(ge=1, le=1000)] = 5
    """Steps of the physics that one action lasts."""
    action_scale: Annotated[float, Field(gt=0, le=10)] = 0.5
    """A position servo tracks the standing pose plus this times the action."""
    reset_noise: Share = 0.005
    """The most that a reset adds to each position and velocity."""

    observe_contacts: bool = False
    """Observations also hold `cfrc_ext`, the contact force on each body, clipped to ±1."""
    observe_inertia: bool = False
    """Observations also hold `cinert`, each body's inertia about the centre of mass."""
    observe_torques: bool = False
    """Observations also hold `qfrc_actuator`, the force at each joint, divided by 20."""
    observe_body_velocities: bool = False
    """Observations also hold `cvel`, each body's velocity."""
    terrain_profile: bool = False
    """Observations also hold the drop to the ground (2 over a gap) on a grid round the torso."""
    terrain_points: Points = 15
    """The points along each side of that grid."""
    terrain_reach: Annotated[float, Field(gt=0, le=100)] = 2.0
    """How far it reaches to each side."""
    forward_profile: bool = False
    """Observations also hold the drop on a grid ahead of the torso."""
    forward_points: tuple[Points, ...] = (5, 5)
    """That grid's points along the heading, and across it."""
    forward_window: tuple[Metres, ...] = (0.5, 2.5, 1.0)
    """Where it starts and ends along the heading, and how far it reaches to each side."""

    forward_reward: Rate = 4.0
    """Paid for each m/s along +x."""
    rewarded_speed: Threshold | None = None
    """Speed above this many m/s earns no more."""
    alive_bonus: Annotated[float, Field(ge=-1e6, le=1e6)] = 0.0
    """Paid unless the robot falls."""
    control_cost: Rate = 0.001
    """Weight of the sum of the squared actions."""
    action_rate_cost: Rate = 0.0
    """Weight of the sum of their squared changes since the step before."""
    tilt_cost: Rate = 0.0
    """Weight of 1 − cos(the torso's angle from upright), against backflips."""
    heading_cost: Rate = 0.0
    """Weight of 1 − cos(the heading's angle from +x), against running backwards."""
    sideways_cost: Rate = 0.0
    """Weight of the squared speed along y."""
    contact_cost: Rate = 2.0
    """Weight of the sum of the sizes of the clipped contact forces on --penalised-bodies."""
    fall_cost: Rate = 800.0
    """Taken when an episode terminates."""
    penalised_bodies: tuple[str, ...] | None = None
    """By default the upper legs: the bodies two below the torso, unless they end a limb."""
    terminating_bodies: tuple[str, ...] | None = None
    """A contact on one of these is a fall. By default the torso and the hips: the bodies right
    below it, unless they end a limb."""
    height_range: tuple[Metres, ...] = (-0.2, 4.0)
    """A torso below or above this range has fallen."""
    success_speed: Rate = 1.0
    """An episode succeeds if it reaches the horizon at this mean speed or more, in m/s."""

    @pydantic.field_validator("robot")
    @classmethod
    def _name_or_path(cls, value: str) -> str:
        if value.lower() in ROBOTS:
            return value.lower()
        if Path(value).suffix.lower() != ".xml":
            raise ValueError(
                f"{value!r} is neither an .xml file nor one of {', '.join(ROBOTS)}."
                + did_you_mean(value, ROBOTS)
            )
        return str(user_path(value).absolute())

    @pydantic.model_validator(mode="after")
    def _check_legged(self) -> Self:
        _require(self, "gap_widths", "LOW HIGH", is_range=True)
        _require(self, "height_range", "LOW HIGH", is_range=True)
        _require(self, "forward_window", "NEAR FAR SIDE", is_range=True)
        _require(self, "forward_points", "ALONG ACROSS")
        for is_on, switch, *names in (
            (self.scene == "gaps", "--scene gaps", "gap_widths"),
            (self.terrain_profile, "--terrain-profile", "terrain_points", "terrain_reach"),
            (self.forward_profile, "--forward-profile", "forward_points", "forward_window"),
            (self.forward_reward, "a --forward-reward", "rewarded_speed"),
            (self.contact_cost, "a --contact-cost", "penalised_bodies"),
        ):
            if not is_on:
                self.needs(switch, *names)
        return self


def _require(settings: Settings, name: str, form: str, is_range: bool = False) -> None:
    values = getattr(settings, name)
    if len(values) != len(form.split()) or (is_range and values[0] > values[1]):
        raise ValueError(f"{flag(name)} takes {form}, not {' '.join(map(str, values))!r}.")
