"""What a job's process does, wherever it runs."""

import dataclasses
import os
import pickle
import signal
import sys
import traceback

from environment import Task, UserError
from environment.adapters.callables import callables_given
from environment.common.errors import exits_as_errors, failed_allocations_as
from environment.common.global_random import seed_global_generators
from evaluation import OnlineSettings, Result, online_test
from evaluation.export import write_json
from evaluation.summary import summarise
from evaluation.training import VALIDATION_SEED, validate
from experiments.jobs.job import LOG, RESULT, SCORES, Job
from experiments.stages import open_stage
from learning import Trained, import_plugins, runtime
from learning.config.configuration import restore_config
from learning.config.plugins import trust_named_code
from learning.files.folder_lock import FolderLock


def perform(job: Job) -> str:
    """Why it failed, or nothing. The process's output goes to the job's log from now on."""
    try:
        log = (job.folder / LOG).open("a", buffering=1, encoding="utf-8", errors="replace")
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
        sys.stdout = sys.stderr = log
        with exits_as_errors(), failed_allocations_as(UserError):
            job.check_record()
            import_plugins(job.plugins)
            # The command has had the user's word for all that the settings name.
            with callables_given(pickle.loads(job.given) if job.given else {}):
                trust_named_code(job.settings["env_name"], job.settings)
                (_score_agent if "agent" in job.settings else _train)(job)
    except UserError as error:
        print(f"error: {error}")
        return str(error)
    except BaseException as error:
        traceback.print_exc()
        return traceback.format_exception_only(error)[0].strip()
    return ""


def _train(job: Job) -> None:
    with open_stage(restore_config(job.settings), job.folder) as run:
        run.train(validate)
        if run.stopped_by:
            raise UserError(f"It was stopped by {signal.Signals(run.stopped_by).name}.")
        _conclude(job, run.trainer.trained(), run.trainer.task)


def _score_agent(job: Job) -> None:
    device = runtime.prepare(job.settings["threads"], job.settings["cuda"])
    # Without `whole`, a self-play agent meets the training pool too, and not itself.
    trained = dataclasses.replace(Trained.load(job.settings["agent"]), whole=None)
    with FolderLock(job.folder):
        _conclude(job, trained.to(device), restore_config(job.settings).task())


def _conclude(job: Job, trained: Trained, task: Task) -> None:
    def play(**changes: object) -> Result:
        seed_global_generators(0)
        settings = OnlineSettings.read(job.test | {"latent_periods": 0} | changes)
        result = online_test(trained, settings, task)
        print(f"\n{summarise(result)}\n")
        return result

    def play_validation() -> Result:
        pool = "train" if trained.is_best_response else "validation"
        return play(pool=pool, references=False, seed=VALIDATION_SEED)

    main = play_validation() if job.scored_on == "validation" else play()
    write_json(main, job.folder / SCORES)
    own = _means(play(pool="train", references=False)) if trained.whole else {}
    record = {"scoring": job.scoring, "own_partners": own}
    if job.scored_on != "eval":
        validation = main if job.scored_on == "validation" else play_validation()
        record["validation"] = _means(validation)
        # Where the exact value is known, the luck of the cards need not choose.
        if exact := validation.scores.get("expected_return"):
            record["validation"]["return"] = exact.overall.mean
    job.write(RESULT, record)


def _means(result: Result) -> dict[str, float]:
    scores = result.scores
    return {name: scores[name].overall.mean for name in ("return", "success") if name in scores}
