"""A trained agent as a file that plays without Rapport: ONNX, or a `torch.export` program."""

from learning.export.files import SUFFIXES, export_agent

__all__ = ["SUFFIXES", "export_agent"]
