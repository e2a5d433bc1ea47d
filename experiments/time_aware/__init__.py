"""The five stages that lead to a policy which finishes a task on any schedule."""

from experiments.time_aware.pipeline import train_time_aware

__all__ = ["train_time_aware"]
