"""Many copies of one MuJoCo model, stepped on threads inside one call."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from environment.common.arrays import Array, Rows, compiled
from environment.common.errors import missing_extra

_LARGEST = 1e10
"""MuJoCo's own limit on a sound position, velocity or acceleration."""


def import_mujoco() -> Any:
    try:
        import mujoco
        import mujoco.batch
    except ImportError:
        raise missing_extra("This task", "MuJoCo 4.2 or later", "mujoco") from None
    return mujoco


class Physics:
    """Every field is a live array [num_envs, ...] with MuJoCo's name and shape.

    Write the inputs (`qpos`, `qvel`, `ctrl`, `qfrc_applied`, `xfrc_applied`, `mocap_pos`) and the
    `parameters` in place. They hold until they are written again or the row is reset.
    """

    def __init__(
        self,
        model: Any,
        num_envs: int,
        outputs: Iterable[str] = (),
        parameters: Iterable[str] = (),
        fastest: float = _LARGEST,
    ) -> None:
        """`outputs` are the fields of MjData to read, such as `sensordata` or `xpos`, and
        `parameters` the fields of MjModel that differ between copies, such as `body_mass`. A copy
        with a joint that moves faster than `fastest` has blown up."""
        self._mujoco = import_mujoco()
        self.model, self._fastest = model, fastest
        self.threads = min(torch.get_num_threads(), num_envs)
        batch = self._batch = self._mujoco.batch.Batch(model, num_envs, self.threads)
        self.qpos, self.qvel, self.ctrl = batch.qpos, batch.qvel, batch.ctrl
        self.qfrc_applied, self.xfrc_applied = batch.qfrc_applied, batch.xfrc_applied
        self.mocap_pos = batch.mocap_pos
        # MuJoCo's outputs are read-only, and resuming has to write them.
        self._computed = {name: batch.bind(name) for name in outputs}
        self.outputs = {name: np.zeros_like(array) for name, array in self._computed.items()}
        self.parameters = {name: batch.expand(name) for name in parameters}
        self._applied = {name: array.copy() for name, array in self.parameters.items()}
        self._start = batch.state[0].copy()

    def reset(self, rows: Rows) -> None:
        """Back to the model's own state, with no control or push. Parameters stay."""
        self._batch.state[rows] = self._start

    def forward(self, rows: Rows) -> Array:
        """Compute the outputs for the state as it is. Returns what `step` does."""
        return self._run(rows, self._batch.forward)

    def step(self, rows: Rows, substeps: int, current: bool = False) -> Array:
        """Advance, and return [rows] bool of those that blew up, which keep their last sound state
        and outputs.

        As with `mj_step`, outputs describe the state before the last substep. `current` brings
        those of position and velocity up to date, for about half a substep's time.
        """
        stages = self._mujoco.mjtStage
        stage = stages.mjSTAGE_VEL if current else stages.mjSTAGE_NONE
        return self._run(rows, lambda ids: self._batch.step(ids, substeps, stage))

    def arrays(self) -> dict[str, Array]:
        """All state, for `Game.arrays`."""
        named = {"state": self._batch.state, **self.outputs, **self.parameters}
        return {f"physics/{name}": array for name, array in named.items()}

    def _run(self, rows: Rows, call: Callable[[Rows | None], None]) -> Array:
        batch, mujoco = self._batch, self._mujoco
        self._apply_parameters(rows)
        is_all = len(rows) == len(self.qpos)
        before = batch.state.copy() if is_all else batch.state[rows]
        # Otherwise each blow-up is printed, and written to a file in the working directory.
        listener = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(_ignore)
        try:
            call(None if is_all else rows)
        except mujoco.batch.SimulationError:
            pass  # `status` marks the rows
        finally:
            mujoco.set_mju_user_warning(listener)
        blown = _find_blown(rows, batch.warning, batch.status, self.qvel, self._fastest)
        sound = slice(None) if is_all else rows
        if np.count_nonzero(blown):
            batch.state[rows[blown]], sound = before[blown], rows[~blown]
        for name, array in self.outputs.items():
            array[sound] = self._computed[name][sound]
        return blown

    def _apply_parameters(self, rows: Rows) -> None:
        """MuJoCo derives constants from the parameters, so redo them where one has changed."""
        if not self.parameters:
            return
        changed = np.zeros(len(rows), bool)
        for name, array in self.parameters.items():
            changed |= (array[rows] != self._applied[name][rows]).reshape(len(rows), -1).any(1)
        if changed.any():
            self._batch.set_const(rows[changed])
            for name, array in self.parameters.items():
                self._applied[name][rows] = array[rows]


@compiled
def _find_blown(rows: Rows, warning: Array, status: Array, qvel: Array, fastest: float) -> Array:
    """It also clears the counts of warnings."""
    blown = np.zeros(len(rows), np.bool_)
    for at, row in enumerate(rows):
        blown[at] = status[row] != 0 or warning[row, :, 1].any()
        warning[row] = 0
        # A NaN in the last substep has raised no warning yet, and fails this comparison.
        for speed in qvel[row]:
            blown[at] |= not abs(speed) < fastest
    return blown


def _ignore(message: str) -> None:
    pass
