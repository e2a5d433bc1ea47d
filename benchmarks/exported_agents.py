"""Exported agents beside `load_agent`, over five episodes: `python -m benchmarks.exported_agents`.

The exported file is played in another process, which cannot import Rapport.
"""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

import rapport
from benchmarks.measure import print_machine
from environment.common.arrays import Array

EPISODES = 5
_ALONE = """
import json, sys, time
model, steps, out = sys.argv[1:]
hidden = ["rapport", "learning", "environment", "evaluation"] + ["torch"] * model.endswith(".onnx")
sys.modules.update(dict.fromkeys(hidden))  # Importing any of them now raises.
import numpy as np

if model.endswith(".onnx"):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    description = session.get_modelmeta().custom_metadata_map["rapport"]
    names = [each.name for each in session.get_outputs()]
    run = lambda inputs: dict(zip(names, session.run(None, inputs)))
else:
    import torch

    extra = {"rapport": ""}
    module = torch.export.load(model, extra_files=extra).module()
    description = extra["rapport"]

    def run(inputs):
        outputs = module(**{name: torch.from_numpy(each) for name, each in inputs.items()})
        return {name: each.numpy() for name, each in outputs.items()}

given, results = dict(np.load(steps)), []
rows = given["obs"].shape[1]
inputs = json.loads(description)["inputs"]
inputs = {name: np.zeros((rows, each["size"]), each["dtype"]) for name, each in inputs.items()}
start = time.process_time()
for step in range(len(given["obs"])):
    inputs |= {name: given[name][step] for name in inputs if name in given}
    results.append(run(inputs))
    if "state" in inputs:
        inputs["state"] = results[-1]["next_state"]
seconds = (time.process_time() - start) / len(results)
np.savez(out, seconds=seconds, **{name: [each[name] for each in results] for name in results[0]})
"""


def play_alone(model: Path, inputs: dict[str, Array]) -> dict[str, Array]:
    """The [steps, batch, size] outputs for such inputs, from a zero state; and CPU `seconds`."""
    steps, out = model.with_suffix(".inputs.npz"), model.with_suffix(".outputs.npz")
    np.savez(steps, allow_pickle=False, **inputs)
    command = [sys.executable, "-I", "-c", _ALONE, str(model), str(steps), str(out)]
    subprocess.run(command, check=True, cwd=model.parent)
    with np.load(out) as outputs:
        return dict(outputs)


def record(name: str) -> tuple[dict[str, Array], Array]:
    """A shipped agent with a held-out peer: the inputs that an exported one would get, and the
    [steps, 1, actions] probabilities of `load_agent`."""
    torch.manual_seed(0)
    agent = rapport.load_agent(name)
    task, action = agent.trained.task(), 0
    steps, probabilities, episodes = [], [], 0
    with closing(task.make(task.pools.eval, 1, 0, period_episodes=EPISODES)) as env:
        seen = env.observe()
        final_obs, reward, done = seen.obs[0].numpy(), 0.0, False
        while episodes < EPISODES:
            obs, everything = seen.obs[0].numpy().copy(), np.ones(task.spec.action.width, bool)
            mask = everything if seen.mask is None else seen.mask[0].numpy().copy()
            result = {"last_action": [action], "reward": [np.float32(reward)], "done": [done]}
            steps.append({"obs": obs, "mask": mask, "final_obs": final_obs.copy(), **result})
            probabilities.append(agent.probabilities(obs, mask))
            action = agent.act(obs, mask)
            step = env.step(torch.tensor([[action]]))
            final_obs, reward, done = step.final.obs[0].numpy(), float(step.reward), bool(step.done)
            agent.observe(final_obs, reward, done)
            seen, episodes = step.next, episodes + done
    inputs = {name: np.array([[step[name]] for step in steps]) for name in steps[0]}
    return inputs, np.array(probabilities)[:, None]


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("overcooked", "kuhn", "mpe"):
            inputs, expected = record(name)
            for suffix in (".onnx", ".pt2"):
                model = rapport.export(name, Path(folder, name + suffix))
                outputs = play_alone(model, inputs)
                print(
                    f"{model.name}: {model.stat().st_size / 1e6:.2f} MB, {len(expected)} steps, "
                    f"largest difference {np.abs(outputs['probabilities'] - expected).max():.1e}, "
                    f"{1e6 * outputs['seconds']:,.0f} µs a step"
                )
