"""Tracing an agent's step, and writing it as ONNX or as a `torch.export` program."""

import importlib.util
import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import torch
from torch.export import Dim, ExportedProgram

from environment import UserError
from environment.common.errors import missing_extra
from learning.checkpoints.trained import Trained
from learning.export import spaces
from learning.export.step import AgentStep
from learning.files.checkpoint import write_atomically
from learning.model.encoder.batched import EncoderSettings
from learning.model.network import NetworkSettings
from learning.settings import RunSettings

SUFFIXES = (".onnx", ".pt2")
FORMAT_VERSION, OPSET = 1, 18
DESCRIPTION = "rapport"
"""The key of the description, in an ONNX model's metadata and in a program's extra files."""


def export_agent(
    trained: Trained, out: Path, window: int | None = None, opponent: int | None = None
) -> dict[str, Any]:
    """Write the form that `out`'s suffix names, and give the description that the file holds."""
    is_onnx = out.suffix.lower() == ".onnx"
    for package in ("onnx", "onnxscript") * is_onnx:
        if not importlib.util.find_spec(package):
            raise missing_extra("An .onnx file", package, "onnx")
    step = AgentStep(trained.policy, window, opponent)
    # With one row, the tracer would take the batch's size for a constant.
    example = {name: torch.zeros(2, size, dtype=kind) for name, (size, kind) in step.inputs.items()}
    description = _describe(trained, step, example) | {"window": window, "opponent": opponent}
    with _quietly(), _refusing_by_name(trained):
        batch = Dim("batch", min=1)
        shapes = {name: {0: batch} for name in example}
        program = torch.export.export(step, (), example, dynamic_shapes=shapes, strict=False)
        content = (_as_onnx if is_onnx else _as_program)(program, description)
    write_atomically(out, content)
    return description


def _describe(trained: Trained, step: AgentStep, example: dict[str, Any]) -> dict[str, Any]:
    def listed(tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
        return {
            name: {"size": each.shape[1], "dtype": str(each.dtype).removeprefix("torch.")}
            for name, each in tensors.items()
        }

    arrays = [
        {"keys": list(keys), "shape": form.get("shape", [spaces.native_size(form)])}
        for keys, form in spaces.leaves(step.spec.observation)
    ]
    with torch.no_grad():
        outputs = step(**example)
    return {
        "version": FORMAT_VERSION,
        "env_name": trained.config[RunSettings].env_name,
        "step": trained.step,
        "inputs": listed(example),
        "outputs": listed(outputs),
        "observation": arrays,
        "picture_size": trained.config.to_dict().get("picture_size"),
        "choices": list(step.spec.action.choices),
    }


def _as_program(program: ExportedProgram, description: dict[str, Any]) -> bytes:
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It names files of this machine.
    program.example_inputs = None  # They would be pickled.
    buffer = io.BytesIO()
    torch.export.save(program, buffer, extra_files={DESCRIPTION: json.dumps(description)})
    return buffer.getvalue()


def _as_onnx(program: ExportedProgram, description: dict[str, Any]) -> bytes:
    import onnx

    inputs, outputs = list(description["inputs"]), list(description["outputs"])
    converted = torch.onnx.export(
        program, input_names=inputs, output_names=outputs, opset_version=OPSET, verbose=False
    )
    assert converted
    graph = converted.model.graph
    for node in graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, which name files of this machine.
    for value in (*graph.inputs, *graph.outputs):
        assert value.shape
        value.shape = value.shape.copy()
        value.shape[0] = "batch"
    converted.model.metadata_props[DESCRIPTION] = json.dumps(description)
    content = bytes(converted.model_proto.SerializeToString())
    onnx.checker.check_model(content)  # The exporter's optimiser can leave a broken graph.
    return content


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn of their own internals, and print half a graph when they fail."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


@contextmanager
def _refusing_by_name(trained: Trained) -> Iterator[None]:
    """A plug-in's part may do what no graph can hold. With only our own parts, that is a bug."""
    try:
        yield
    except Exception as error:
        config, policy = trained.config, trained.policy
        parts = {
            f"--network {config[NetworkSettings].network}": policy.actor,
            f"--encoder-base {config[EncoderSettings].encoder_base}": policy.encoder,
        }
        if levels := getattr(policy.encoder, "steps", None):
            parts[f"--agg-func {config[EncoderSettings].agg_func}"] = levels.aggregation
        foreign = [
            name
            for name, part in parts.items()
            if part is not None and not type(part).__module__.startswith("learning.")
        ]
        if not foreign:
            raise
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"This agent cannot be exported: {' or '.join(foreign)} cannot be traced for a batch "
            f"of any size ({cause:.200}). Play it with load_agent."
        ) from None
