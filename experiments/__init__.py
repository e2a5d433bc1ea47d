"""Work of more than one run."""

from experiments.vbpe import train_vbpe

__all__ = ["train_vbpe"]
