"""From nothing to a time-aware policy and its test results."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.arrays import child_seed
from environment.common.paths import user_path
from environment.common.settings import flag
from environment.time_aware import Bounds, TimeSettings
from evaluation.time_aware.measuring import measure_bounds
from evaluation.time_aware.scoring import plain_sweep, score_all
from evaluation.time_aware.summary import describe_results
from experiments.records import as_recorded, read_record, write_record
from experiments.stages import run_stage, saved_settings
from experiments.time_aware.plan import DISTIL, FASTEST, PLAIN, PUNCTUAL, STARTS_FROM, Plan
from learning import runtime
from learning.checkpoints.trained import Trained
from learning.files.checkpoint import write_atomically
from learning.files.folder_lock import FolderLock
from learning.settings import RunSettings
from learning.storage.rollout import RolloutSettings

BOUNDS, POLICY = "bounds", "policy.pt"
STAGES = (PLAIN, FASTEST, DISTIL, BOUNDS, PUNCTUAL)
_READS = {FASTEST: PLAIN, DISTIL: FASTEST, PUNCTUAL: DISTIL}
_WRITES = {
    PLAIN: ("init", "best_suc"),
    FASTEST: ("best_rew",),
    DISTIL: ("best_loss",),
    PUNCTUAL: ("best_rew",),
}
"""The checkpoints that can stand for each stage, best first. Without them it is the latest."""
_MEASURING, _TESTING = 100, 101
_write_json = partial(write_record, indent=1, allow_nan=False)


def train_time_aware(
    env_name: str, run_dir: str | Path, plugins: Sequence[str] = (), **flags: Any
) -> int | None:
    """Run all five stages and the tests in `run_dir`, or go on with what is there. Gives the
    signal that stopped it, if one did."""
    root = user_path(run_dir).resolve()
    pipeline = _Pipeline(Plan(env_name, flags), root)
    with FolderLock(root):
        for number, stage in enumerate(STAGES, 1):
            print(f"Stage {number} of {len(STAGES)}, in {pipeline.folder(stage)}", flush=True)
            if stage == BOUNDS:
                pipeline.measure()
            elif stopped_by := pipeline.train(stage, plugins):
                return stopped_by
        pipeline.conclude()
    return None


class _Pipeline:
    def __init__(self, plan: Plan, root: Path) -> None:
        self._plan, self._root = plan, root
        self._bounds: Bounds | None = None

    def folder(self, stage: str) -> Path:
        return self._root / f"{STAGES.index(stage) + 1}-{stage}"

    def train(self, stage: str, plugins: Sequence[str]) -> int | None:
        folder, source = self.folder(stage), None
        saved = saved_settings(folder)
        if stage != PLAIN:
            # A stage keeps the path that it began with, so that the whole folder can move.
            source = saved[STARTS_FROM[stage]] if saved else str(self._result(_READS[stage]))
        config = self._plan.config(stage, source, self._bounds)
        if not saved or saved["num_env_steps"] != config[RunSettings].num_env_steps:
            self._require_nothing_after(stage)
        stopped_by = run_stage(config, folder, plugins)
        if not stopped_by and (result := self._result(stage)).stem != _WRITES[stage][0]:
            print(f"It earned no {_WRITES[stage][0]}.pt, so {result.name} stands in.", flush=True)
        self._run = config[RunSettings]
        return stopped_by

    def measure(self) -> None:
        folder, settings = self.folder(BOUNDS), self._plan.bounds
        table, asked = folder / "bounds.json", as_recorded(settings.model_dump())
        fastest = self._load(self._result(FASTEST))
        task = fastest.task()
        if table.exists():
            used = read_record(folder / "settings.json") or asked
            if other := [name for name in asked if used.get(name) != asked[name]]:
                raise UserError(
                    f"{folder} was measured with another {flag(other[0])}: choose a new --run-dir."
                )
        else:
            self._require_nothing_after(BOUNDS)
            seed = child_seed(self._run.seed, _MEASURING)
            bounds = measure_bounds(task, fastest.policy, settings, _rows(fastest), seed)
            _write_json(folder / "settings.json", asked)
            _write_json(table, bounds.model_dump(), indent=None)
        self._bounds = bounds = Bounds.load(table)
        print(
            f"{len(bounds.seconds):,} starts take {min(bounds.seconds):.2f} to "
            f"{max(bounds.seconds):.2f} s, with peaks of {min(bounds.peaks):.2f} to "
            f"{max(bounds.peaks):.2f}."
        )
        assert task.spec.horizon and task.spec.step_seconds
        limit = task.spec.horizon * task.spec.step_seconds
        if min(bounds.seconds) > limit - task.spec.step_seconds / 2:
            raise UserError("Every success took to the step limit: one must end its episode.")
        lowest = self._plan.config(PUNCTUAL, "to come", bounds)[TimeSettings].time_ratio[0]
        if (longest := max(bounds.seconds) / lowest) > limit:
            print(f"warning: schedules reach {longest:.3g} s, but episodes end at {limit:.3g} s.")

    def conclude(self) -> None:
        from evaluation.time_aware.charts import draw_robustness, draw_stages, draw_sweep
        from evaluation.time_aware.film import write_film

        root = self._root
        write_atomically(root / POLICY, self._result(PUNCTUAL).read_bytes())
        agent = self._load(root / POLICY)
        weights = sum(float(each.double().sum()) for each in agent.policy.actor.parameters())
        asked = {"step": agent.step, "checksum": f"{weights:.6g}"}
        asked = as_recorded(asked | self._plan.scoring.model_dump())
        results = read_record(root / "tests.json")
        if is_new := results.get("settings") != asked:
            print("Testing", flush=True)
            blind = {"init": self._result(PLAIN), "fastest": self._result(FASTEST)}
            baselines = {name: self._load(path).policy for name, path in blind.items()}
            seed = child_seed(self._run.seed, _TESTING)
            scores = score_all(agent, baselines, self._plan.scoring, _rows(agent), seed)
            results = as_recorded({"settings": asked, **scores})
            (root / "ratios.gif").unlink(missing_ok=True)
            _write_json(root / "tests.json", results)
        _write_json(root / "sweep.json", plain_sweep(results))
        print(f"\n{describe_results(results)}\n", flush=True)
        write_atomically(root / "sweep.png", draw_sweep(results))
        write_atomically(root / "stages.png", draw_stages(results))
        (root / "robustness.png").unlink(missing_ok=True)
        if results["robustness"]:
            write_atomically(root / "robustness.png", draw_robustness(results))
        if is_new or not (root / "ratios.gif").exists():
            write_film(agent, root / "ratios.gif")
        print(f"{root} holds {POLICY}, sweep.json, tests.json, their plots and ratios.gif.")

    def _result(self, stage: str) -> Path:
        names = (*_WRITES[stage], "latest")
        files = [self.folder(stage) / "checkpoints" / f"{name}.pt" for name in names]
        return next(filter(Path.exists, files), files[-1])

    def _load(self, path: Path) -> Trained:
        trained = Trained.load(path)
        trained.policy.to(runtime.prepare(self._run.threads, self._run.may_use_gpu))
        return trained

    def _require_nothing_after(self, stage: str) -> None:
        later = [self.folder(each) for each in STAGES[STAGES.index(stage) + 1 :]]
        if built := [folder.name for folder in later if folder.exists()]:
            raise UserError(
                f"{self.folder(stage)} would change, but later stages were built on it. Move "
                f"{', '.join(built)} away, or choose a new --run-dir."
            )


def _rows(trained: Trained) -> int:
    return trained.config[RolloutSettings].num_rows(trained.policy.spec)
