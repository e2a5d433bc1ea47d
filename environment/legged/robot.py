"""A robot in its scene: how it stands, how it is driven, and what its parts are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from environment.common.arrays import Array
from environment.common.errors import UserError, did_you_mean, missing_extra
from environment.common.output import warn_once
from environment.common.settings import flag
from environment.legged import terrain
from environment.legged.height_map import HeightMap
from environment.legged.settings import LeggedSettings
from environment.physics import import_mujoco

_MENAGERIE = {
    "spot": ("boston_dynamics_spot", "spot"),
    "anymal": ("anybotics_anymal_c", "anymal_c"),
}
_ANYMAL_BENDS = {"F_HFE": 0.4, "F_KFE": -0.8, "H_HFE": -0.4, "H_KFE": 0.8}
"""By the ends of its joints' names. Its file has straight legs, and faces -x."""
_HOW = "Match their contype and conaffinity, or add a <pair>."


class Robot:
    def __init__(self, settings: LeggedSettings) -> None:
        self._mujoco, self._name = import_mujoco(), f"--robot {settings.robot}"
        self.model = model = self._compile(settings)
        self.torso = int(model.jnt_bodyid[0])
        is_own = model.body_rootid == self.torso
        self.bodies = slice(self.torso, self.torso + int(is_own.sum()))
        collides = _collisions(model, is_own[model.geom_bodyid])
        self.geoms = np.flatnonzero(is_own[model.geom_bodyid] & collides)
        """Those that collide."""
        if not len(self.geoms):
            raise UserError(f"{self._name}: none of its geoms collides, so it cannot stand.")
        self.height_map = self._map_terrain(collides, settings)
        """Of the file's fixed shapes, if it has any."""
        data = self._stand(settings)
        self.standing: Array = data.qpos.copy()
        self.neutral, self.reach = self._controls(data, settings)
        """An action's controls are `neutral + reach * action`."""
        hips = self._limb_parts_below([self.torso])
        self.terminating = self._find(settings, "terminating_bodies", [self.torso, *hips])
        self.penalised = self._find(settings, "penalised_bodies", self._limb_parts_below(hips))

    def _compile(self, settings: LeggedSettings) -> Any:
        mujoco, path = self._mujoco, _find_file(settings.robot)
        if not path.is_file():
            raise UserError(f"{self._name}: there is no file {path}.")
        try:
            spec = mujoco.MjSpec.from_file(str(path))
            self._add_scene(spec, settings)
            model = spec.compile()
        except UserError:
            raise
        except (ValueError, mujoco.FatalError) as error:
            reason = " ".join(str(error).split())
            raise UserError(f"{self._name}: MuJoCo cannot load it. {reason}") from None
        if not model.nu:
            raise UserError(f"{self._name}: it has no actuators.")
        if model.nu != len(model.actuator_gainprm):
            raise UserError(f"{self._name}: each actuator must take exactly one control.")
        model.opt.timestep = settings.timestep
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
        model.opt.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        return model

    def _add_scene(self, spec: Any, settings: LeggedSettings) -> None:
        mujoco = self._mujoco
        alone = spec.compile()
        if not alone.njnt or alone.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE:
            raise UserError(f"{self._name}: its first joint must be a <freejoint/> on the torso.")
        # MuJoCo computes `cfrc_ext` only for a model with a sensor that needs it.
        spec.bodies[alone.jnt_bodyid[0]].add_site(name="rapport_torso")
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
            objtype=mujoco.mjtObj.mjOBJ_SITE,
            objname="rapport_torso",
        )
        terrain.add_ground(spec, settings.scene)

    def _map_terrain(self, collides: Array, settings: LeggedSettings) -> HeightMap | None:
        model = self.model
        is_fixed = model.body_dofnum[model.body_weldid[model.geom_bodyid]] == 0
        geoms = [
            geom
            for geom in np.flatnonzero(is_fixed).tolist()
            if model.geom(geom).name not in terrain.OWN_GEOMS
            and (settings.scene == "file" or not terrain.is_floor(model.geom_type[geom]))
        ]
        has_bits = (model.geom_contype | model.geom_conaffinity) != 0
        ghosts = [geom for geom in geoms if has_bits[geom] and not collides[geom]]
        geoms = [geom for geom in geoms if collides[geom]]
        if settings.scene == "file" and not geoms:
            raise UserError(
                f"--scene file: {self._name} has no fixed geom that collides with the robot. {_HOW}"
            )
        if ghosts:
            name = model.geom(ghosts[0]).name or f"geom {ghosts[0]}"
            more = f" and {len(ghosts) - 1} more" * (len(ghosts) > 1)
            warn_once(f"{self._name}: it passes through {name}{more}, and is blind to it. {_HOW}")
        return HeightMap(model, np.array(geoms)) if geoms else None

    def _stand(self, settings: LeggedSettings) -> Any:
        """In the keyframe `home`, or else the first; with none, as written and on the ground."""
        mujoco, model = self._mujoco, self.model
        data = mujoco.MjData(model)
        if model.nkey:
            home = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
            data.qpos[:] = model.key_qpos[max(home, 0)]
        elif settings.robot == "anymal":
            data.qpos[3:7] = 1, 0, 0, 0
            for joint in map(model.joint, range(1, model.njnt)):
                data.qpos[joint.qposadr] = _ANYMAL_BENDS.get(joint.name[1:], 0)
        if settings.scene != "file":
            data.qpos[:2] = 0
        mujoco.mj_normalizeQuat(model, data.qpos)
        if not model.nkey:
            data.qpos[2] = 10
        mujoco.mj_kinematics(model, data)
        ground = np.zeros(1)
        if self.height_map and settings.scene == "file":
            ground = self.height_map.at(data.geom_xpos[self.geoms, :2])
        if np.isinf(ground).all():
            raise UserError(f"--scene file: {self._name} has no ground beneath the robot.")
        if not model.nkey:
            heights = np.array([self._height_of(geom, data) for geom in self.geoms.tolist()])
            data.qpos[2] -= (heights - ground).min()
        mujoco.mj_fwdPosition(model, data)
        return data

    def _height_of(self, geom: int, data: Any) -> float:
        ground = self.model.geom(terrain.GROUND).id
        return float(self._mujoco.mj_geomDistance(self.model, data, geom, ground, 100, None))

    def _controls(self, data: Any, settings: LeggedSettings) -> tuple[Array, Array]:
        """Servos move about the standing pose. Other actuators span their range, or ±1."""
        model = self.model
        is_affine = model.actuator_biastype == self._mujoco.mjtBias.mjBIAS_AFFINE
        gain, stiffness = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 1]
        is_servo = is_affine & (gain > 0) & (gain == stiffness)
        if not is_servo.any():
            settings.needs("a robot with position servos", "action_scale")
        is_limited = model.actuator_ctrllimited[:, None].astype(bool)
        low, high = np.where(is_limited, model.actuator_ctrlrange, (-1, 1)).T
        neutral = np.where(is_servo, data.actuator_length, (high + low) / 2)
        return neutral, np.where(is_servo, settings.action_scale, (high - low) / 2)

    def _limb_parts_below(self, parents: Sequence[int]) -> list[int]:
        """Their children, without those that end a limb: a foot has to touch the ground."""
        above = self.model.body_parentid
        return [body for body in above[above > 0].tolist() if above[body] in parents]

    def _find(self, settings: LeggedSettings, setting: str, default: list[int]) -> Array:
        if (names := getattr(settings, setting)) is None:
            return np.unique(np.array(default, np.int64))
        bodies = range(self.model.nbody)[self.bodies]
        known = {name: body for body in bodies if (name := self.model.body(body).name)}
        for name in names:
            if name not in known:
                raise UserError(
                    f"{flag(setting)}: the robot has no body {name!r}.{did_you_mean(name, known)} "
                    f"Its named bodies are: {', '.join(known) or 'none'}."
                )
        return np.unique(np.array([known[name] for name in names], np.int64))


def _collisions(model: Any, is_own: Array) -> Array:
    """[geoms]: the robot's that can touch something, and the others that can touch the robot."""
    types, affinities = (
        np.where(is_own, -1, np.bitwise_or.reduce(bits[is_own]))
        for bits in (model.geom_contype, model.geom_conaffinity)
    )
    collides = ((model.geom_contype & affinities) | (model.geom_conaffinity & types)) != 0
    pairs = np.stack([model.pair_geom1, model.pair_geom2], 1)
    collides[pairs[is_own[pairs].sum(1) == 1]] = True
    return np.asarray(collides)


def _find_file(robot: str) -> Path:
    if robot == "quadruped":
        return Path(__file__).with_name("quadruped.xml")
    if robot not in _MENAGERIE:
        return Path(robot)
    try:
        import mujoco_menagerie
    except ImportError as error:
        raise missing_extra(f"--robot {robot}", str(error.name), "mujoco") from None
    folder, entry = _MENAGERIE[robot]
    try:
        return Path(mujoco_menagerie.get(folder).xml(entry))
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        raise UserError(
            f"--robot {robot}: Menagerie's model cannot be had ({error}). Without the download, "
            f"set MENAGERIE_ROOT to a copy of mujoco_menagerie that has {folder}/{entry}.xml."
        ) from None
