"""Work of more than one run."""

import evaluation.early_import  # noqa: F401 (it must come before torch)

# isort: split
from experiments.vbpe import train_vbpe

__all__ = ["train_vbpe"]
