"""Forward locomotion as a batched game of one seat."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows, random_streams
from environment.common.errors import UserError
from environment.game import GAMES, Game, Outcome, Seat
from environment.legged import rules, terrain
from environment.legged.robot import Robot
from environment.legged.settings import LeggedSettings
from environment.physics import Physics
from environment.pools.peers import Pools

GAP_SIGNALS = ("gap_crossed", "gap_missed", "gap_width")
TORQUE_UNIT = 20
FASTEST_JOINT = 1000
"""A faster one has blown up. MuJoCo itself would go on until the rewards had spoilt the critic."""


@GAMES.register("LeggedForward")
class LeggedForward(Game):
    Settings = LeggedSettings
    settings: LeggedSettings
    step_seconds: float

    def __init__(self, settings: LeggedSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.robot = robot = Robot(settings)
        self.horizon, self.step_seconds = settings.horizon, settings.timestep * settings.frame_skip
        self.has_gaps = self.has_levels = settings.scene == "gaps"
        self.has_env_levels = self.has_gaps
        self.signals = rules.SIGNALS + GAP_SIGNALS * self.has_gaps
        outputs = ["cfrc_ext"] + ["cinert"] * settings.observe_inertia
        outputs += ["qfrc_actuator"] * settings.observe_torques
        outputs += ["cvel"] * settings.observe_body_velocities
        self.physics = Physics(robot.model, num_envs, outputs, fastest=FASTEST_JOINT)
        self.rules = rules.Rules(
            forward_reward=settings.forward_reward,
            rewarded_speed=settings.rewarded_speed or np.inf,
            alive_bonus=settings.alive_bonus,
            control_cost=settings.control_cost,
            action_rate_cost=settings.action_rate_cost,
            tilt_cost=settings.tilt_cost,
            heading_cost=settings.heading_cost,
            sideways_cost=settings.sideways_cost,
            contact_cost=settings.contact_cost,
            fall_cost=settings.fall_cost,
            lowest=settings.height_range[0],
            highest=settings.height_range[1],
            success_speed=settings.success_speed,
            step_seconds=self.step_seconds,
            horizon=settings.horizon,
            standing=robot.standing,
            penalised=robot.penalised,
            terminating=robot.terminating,
        )
        self.state = rules.State(
            time=np.zeros(num_envs, np.int64),
            last_action=np.zeros((num_envs, robot.model.nu)),
            last_position=np.zeros((num_envs, 3)),
            distance=np.zeros(num_envs),
            gaps_crossed=np.zeros(num_envs, np.int64),
            tracks=np.zeros((num_envs, 2 * terrain.GAPS * self.has_gaps + 1)),
            streams=random_streams(seed, num_envs),
        )
        self._level = np.ones(num_envs)
        self._profile = _profile_points(settings)
        first = np.zeros(1, np.int64)
        self._check_that_it_stands(first)
        self.state.tracks[:] = np.arange(self.state.tracks.shape[1])  # Until a reset draws them.
        obs_space = spaces.Box(-np.inf, np.inf, self.observe(first, 0).shape[1:])
        self.seats = (Seat("robot", obs_space, spaces.Box(-1, 1, (robot.model.nu,))),)

    def pools(self) -> Pools:
        return Pools()

    def set_level(self, level: float) -> None:
        self._level[:] = level

    def set_env_levels(self, levels: Array) -> None:
        self._level[:] = levels

    def reset(self, rows: Rows) -> None:
        state, physics, settings = self.state, self.physics, self.settings
        self._stand(rows)
        rules.reset(state, rows, physics.qpos, physics.qvel, settings.reset_noise)
        if self.has_gaps:
            widths = self._level[:, None] * np.array(settings.gap_widths)
            terrain.draw_tracks(state.tracks, state.streams, rows, widths)
            terrain.follow(state.tracks, rows, physics.qpos, physics.mocap_pos)
        physics.forward(rows)

    def observe(self, rows: Rows, seat: int) -> Array:
        settings, physics, bodies = self.settings, self.physics, self.robot.bodies
        parts = [rules.observe(self.robot.standing, rows, physics.qpos, physics.qvel)]
        if settings.observe_contacts:
            parts.append(physics.outputs["cfrc_ext"][rows, bodies].clip(-1, 1))
        if settings.observe_inertia:
            parts.append(physics.outputs["cinert"][rows, bodies])
        if settings.observe_torques:
            parts.append(physics.outputs["qfrc_actuator"][rows, 6:] / TORQUE_UNIT)
        if settings.observe_body_velocities:
            parts.append(physics.outputs["cvel"][rows, bodies])
        if len(self._profile):
            parts.append(self._drops(rows, heading=parts[0][:, -2:]))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([part.reshape(len(rows), -1) for part in parts], 1, dtype=np.float32)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        state, physics, robot = self.state, self.physics, self.robot
        action = rules.drive(rows, actions[0], robot.neutral, robot.reach, physics.ctrl)
        blown = physics.step(rows, self.settings.frame_skip)
        reward, fell, timed_out, values = rules.judge(
            self.rules, state, rows, action, physics.qpos, physics.outputs["cfrc_ext"], blown
        )
        signals = dict(zip(rules.SIGNALS, values, strict=True))
        if self.has_gaps:
            behind = terrain.follow(state.tracks, rows, physics.qpos, physics.mocap_pos)
            start, signals["gap_width"] = terrain.next_gaps(state.tracks, rows, state.gaps_crossed)
            signals["gap_crossed"] = (behind > state.gaps_crossed[rows]) & ~fell
            signals["gap_missed"] = fell & (physics.qpos[rows, 0] >= start - terrain.CLEARANCE)
            state.gaps_crossed[rows] += signals["gap_crossed"]
        return Outcome(reward, fell, timed_out, signals)

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict() | self.physics.arrays() | {"level": self._level}

    def _drops(self, rows: Rows, heading: Array) -> Array:
        """[rows, points]: from each torso down to the highest ground at its profile's points."""
        qpos, points = self.physics.qpos, self._profile
        if self.has_gaps:
            drops = terrain.drops(self.state.tracks, rows, qpos, heading, points)
        else:
            ground = qpos[rows, 2:3] if self.settings.scene == "flat" else terrain.DROP_OVER_GAP
            drops = np.broadcast_to(ground, (len(rows), len(points)))
        if not self.robot.height_map:
            return drops
        ahead, left = heading[:, ::-1], heading * (-1, 1)
        places = qpos[rows, None, :2] + points @ np.stack([ahead, left], 1)
        return np.asarray(np.minimum(drops, qpos[rows, 2:3] - self.robot.height_map.at(places)))

    def _stand(self, rows: Rows) -> None:
        self.physics.reset(rows)
        self.physics.qpos[rows], self.physics.ctrl[rows] = self.robot.standing, self.robot.neutral

    def _check_that_it_stands(self, first: Rows) -> None:
        """Refuse a robot whose every episode would end at its first step."""
        robot, settings = self.robot, self.settings
        name, height = f"--robot {settings.robot}", robot.standing[2]
        self._stand(first)
        if self.physics.step(first, settings.frame_skip).any():
            raise UserError(
                f"{name}: the simulation blows up as it stands. Lower --timestep or the "
                'actuators\' gains, or set integrator="implicitfast" in the model.'
            )
        if not settings.height_range[0] <= height <= settings.height_range[1]:
            raise UserError(f"{name}: its torso stands at {height:.2f} m, outside --height-range.")
        for body in robot.terminating:
            if self.physics.outputs["cfrc_ext"][0, body].any():
                raise UserError(
                    f"{name}: the body {robot.model.body(body).name or body} is in contact as it "
                    "stands, which is a fall. Change --terminating-bodies, or the keyframe `home`."
                )
        self._stand(first)


def _profile_points(settings: LeggedSettings) -> Array:
    grids, reach, count = [np.zeros((0, 2))], settings.terrain_reach, settings.terrain_points
    if settings.terrain_profile:
        grids.append(terrain.grid((-reach, reach, reach), (count, count)))
    if settings.forward_profile:
        grids.append(terrain.grid(settings.forward_window, settings.forward_points))
    return np.vstack(grids)
