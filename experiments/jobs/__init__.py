"""Many runs at once, on this machine or on Ray, such that the same command continues them."""

from experiments.jobs.job import Job
from experiments.jobs.runner import Stopped, claim, run_jobs
from experiments.jobs.settings import RunnerSettings

__all__ = ["Job", "RunnerSettings", "Stopped", "claim", "run_jobs"]
