"""Exported agents play as `load_agent` does."""

import importlib.util
import re

import numpy as np
import pytest
import torch

import rapport
from benchmarks.exported_agents import play_alone, record
from environment import GAMES, UserError
from learning import Agent, Trained
from learning.export import spaces
from learning.export.step import AgentStep
from learning.model.inputs import RunningMoments
from learning.model.network import NETWORKS, Network
from rapport.cli import main
from tests.commands.runs import ROOT, saved
from tests.evaluation.agents import opinionated
from tests.tiny_games import LATENT

WORKSHOP = "tests.environment.test_adapter_actions:Workshop-v0"
HISTORY = LATENT | {"history_size": 4}
ADDITIONS = dict.fromkeys(
    ("all_has_rew_done", "all_has_last_action", "all_has_all_time_steps", "all_has_final_obs"), True
)
RECURRENT = {"recurrent_policy": True, "rnn_hidden_dim": 4, **ADDITIONS}
TOKENS = {"has_rew_done": True, "normalize_token_reward": True, "has_meta_time_step": True}
EVIDENCE = {"agg_func": "evidence", "has_next_obs": True, "has_time_step": True}
CNN = {"hidden_channels": [2], "kernel_sizes": [2]}
EVERYTHING = HISTORY | RECURRENT | TOKENS | CNN | {"normalize_obs": True, "obs_clip": 1}


def cue(observation, action, **flags):
    kinds = {"observation": observation, "action": action}
    return {"env_name": "tests.outside_envs:Cue-v0", "env_kwargs": kinds, **flags}


CASES = {
    "everything": EVERYTHING | {"agg_func": "max", "pop_oldest_episode": True},
    "no memory": {"joint_training": True, "layer_norm": True, "critic_only_obs": [1]},
    "lstm": RECURRENT
    | {"joint_training": True, "rnn_type": "lstm", "use_meta_episode": True, "history_size": 3},
    "sum": HISTORY | {"agg_func": "sum", "act_after_agg": True, "discrete_latent": True},
    "max": HISTORY | {"agg_func": "max", "quantize_latent": 50},
    "attention": HISTORY | {"agg_func": "attn", "window": 3},
    "mean and max": HISTORY | {"agg_func": "mean_max", "window": 6},
    "evidence": HISTORY | TOKENS | ADDITIONS | EVIDENCE | {"normalize_obs": True, "window": 3},
    "window of one": HISTORY | {"window": 1},
    "last episode": HISTORY | {"last_episode_only": True},
    "refresh": HISTORY | {"history_refresh_interval": 3},
    "refreshed window": HISTORY | {"history_refresh_interval": 2, "pop_oldest_episode": True},
    "refreshed last": HISTORY | {"history_refresh_interval": 3, "last_episode_only": True},
    "peers' actions": HISTORY | {"self_action_mode": False},
    "peers' observations": HISTORY | {"self_action_mode": False, "self_obs_mode": False},
    "blind": {"latent_training": True, "e2e_obj": True, "use_history": False},
    "identity": {"latent_training": True, "e2e_obj": True, "emb_encoder": True, "opponent": 2},
    "per opponent": RECURRENT | CNN | {"opponent": 1},
    "table": {"env_name": "KuhnPoker", "tabular_actor": True, "opponent": 1},
    "dqn": {"algo": "dqn", "joint_training": True, "dueling": True},
    "discrete": cue("discrete", "discrete", **HISTORY),
    "tuple": cue("tuple", "multi_binary", **HISTORY),
    "picture": cue("image", "multi_discrete", **HISTORY, **CNN),
    "gaussian": cue("dict", "box", **HISTORY),
    "state gaussian": cue("box", "box", action_dist="state_gaussian"),
    "beta": cue("box", "box", action_dist="beta", all_has_last_action=True),
}


def make(flags):
    """An agent with random weights and statistics, and the options of its export."""
    flags = {"env_name": "Ragged"} | flags
    options = {name: flags.pop(name, None) for name in ("window", "opponent")}
    trained = opinionated(**flags)
    for moments in trained.policy.modules():
        if isinstance(moments, RunningMoments):
            moments.mean.normal_(), moments.variance.uniform_(0.5, 2)
    return trained, options


def random_observation(form, random):
    """As an environment gives it, and as a row of numbers."""
    if form["kind"] == "parts":
        parts = {key: random_observation(part, random) for key, part in form["parts"]}
        row = np.concatenate([row for _, row in parts.values()])
        return {key: value for key, (value, _) in parts.items()}, row
    if form["kind"] == "choices":
        value = random.integers(form["sizes"]) + form["starts"]
    else:
        value = random.random(form["shape"]) * form["scale"]
    return value, np.ravel(value).astype(np.float32)


def random_play(trained, options, seed, steps=24):
    """[steps, size] inputs, and what `Agent` makes of them. About eight episodes end."""
    agent, spec = Agent(trained, options["window"]), trained.policy.spec
    agent.reset(options["opponent"])
    random, sizes = np.random.default_rng(seed), AgentStep(trained.policy, **options).inputs
    # What is said of the step before the first must count for nothing.
    given = {name: torch.ones(size, dtype=kind).numpy() for name, (size, kind) in sizes.items()}
    given.pop("state", None)

    def draw_obs():
        if spec.one_hot_blocks and spec.observation["kind"] == "box":
            blocks = [np.eye(size)[random.integers(size)] for size in spec.one_hot_blocks]
            return [np.concatenate(blocks, dtype=np.float32)] * 2
        return random_observation(spec.observation, random)

    inputs, outputs = [], []
    obs, given["obs"] = draw_obs()
    for _ in range(steps):
        mask = None
        if len(spec.action.choices) == 1:
            mask = given["mask"] = random.permutation(spec.action.width) != random.integers(9)
        agent.act(obs, mask)
        decision, action = agent._pending
        if "noise" in sizes:
            given["noise"] = decision.batch["noise"][0].numpy()
        inputs.append({name: given[name] for name in sizes if name != "state"})
        outputs.append(expected_outputs(decision.distribution, spec.action))
        centre, half_range, _, _ = spec.action.scaling
        native = centre + half_range * action[0].numpy()
        given["last_action"] = native.astype(np.float32 if spec.action.continuous else np.int64)
        final_obs, given["final_obs"] = random_observation(spec.observation, random)
        given |= {"reward": random.normal(size=1).astype("f"), "done": random.random(1) < 1 / 3}
        peers = {name: random.random(4, "f") for name in ("peer_obs", "final_peer_obs")}
        given |= peers | {"peer_action": np.eye(3, dtype="f")[move := int(random.integers(3))]}
        obs, given["obs"] = draw_obs()
        reached = final_obs if given["done"][0] else obs
        agent.observe(reached, given["reward"][0], given["done"][0], peer_action=move, **peers)
    return stacked(inputs), stacked(outputs)


@torch.no_grad()
def expected_outputs(distribution, action):
    outputs = {"action": action.to_native(distribution.mode().numpy()).ravel()}
    if not action.continuous:
        return outputs | {"probabilities": distribution.log_probs[0].exp().numpy()}
    if hasattr(distribution, "concentrations"):
        beta = distribution._unit
        return outputs | {"alpha": beta.concentration1[0], "beta": beta.concentration0[0]}
    std = distribution.entropy()[0].exp().numpy() / np.sqrt(2 * np.pi * np.e)
    centre, half_range, _, _ = action.scaling
    mean = centre + half_range * distribution.mode()[0].numpy()
    return outputs | {"mean": mean, "std": half_range * std}


def stacked(dicts, axis=0):
    return {name: np.stack([each[name] for each in dicts], axis) for name in dicts[0]}


def three_rows(trained, options):
    """[steps, 3, size] inputs and outputs, with episodes that end at different times."""
    inputs, outputs = zip(*(random_play(trained, options, seed) for seed in range(3)))
    return stacked(inputs, 1), stacked(outputs, 1)


def require_same(outputs, expected):
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name], values, atol=2e-5, rtol=1e-4, err_msg=name)


def play(module, inputs, state_size):
    state, outputs = {"state": torch.zeros(inputs["obs"].shape[1], state_size)}, []
    for at in range(len(inputs["obs"])):
        given = {name: torch.from_numpy(each[at]) for name, each in inputs.items()}
        outputs.append(module(**(given | state if state_size else given)))
        state = {"state": outputs[-1].get("next_state")}
    return stacked(outputs)


@pytest.mark.parametrize("case", CASES)
def test_the_step_that_is_traced_plays_as_the_agent_does(case):
    trained, options = make(CASES[case])
    inputs, expected = three_rows(trained, options)
    step = AgentStep(trained.policy, **options)
    require_same(play(step, inputs, step.inputs.get("state", [0])[0]), expected)
    assert any(np.ptp(values, axis=0).max() > 0.01 for values in expected.values())


@pytest.mark.slow
def test_a_shipped_agent_plays_five_episodes_as_onnx_without_rapport(tmp_path, capsys, monkeypatch):
    model = tmp_path / "agent.onnx"
    assert main(["export", "overcooked", "--out", str(model)]) == 0
    assert re.search(r"\nprobabilities +\[batch, 6\] +float32", capsys.readouterr().out)
    inputs, expected = record("overcooked")
    assert inputs["done"].sum() == 4
    np.testing.assert_allclose(play_alone(model, inputs)["probabilities"], expected, atol=1e-4)
    assert str(ROOT).encode() not in model.read_bytes() and b"critic" not in model.read_bytes()

    # The manual's loop, beside `load_agent` on the same observations and rewards.
    agent, actions = rapport.load_agent("overcooked"), []

    class Recorded:
        def reset(self):
            return inputs["obs"][len(actions), 0], {}

        def step(self, action):
            assert action == agent.act(self.reset()[0], deterministic=True)
            actions.append(action)
            obs, done = inputs["obs"][len(actions), 0], len(actions) % 4 == 0
            agent.observe(obs, action / 10, done)
            return obs, action / 10, done, False, {}

    monkeypatch.chdir(tmp_path)
    exec((ROOT / "docs/export.md").read_text().split("```")[3][6:], {"env": Recorded()})
    assert len(actions) == 20 and len(set(actions)) > 1


@pytest.mark.slow
def test_a_program_takes_any_batch_and_holds_no_path(tmp_path):
    trained, options = make(CASES["everything"])
    trained.save(tmp_path / "agent.pt")
    model = rapport.export(tmp_path / "agent.pt", tmp_path / "agent.pt2")
    inputs, expected = three_rows(trained, options)
    module = torch.export.load(model).module()
    size = AgentStep(trained.policy).inputs["state"].size
    for rows in (slice(3), slice(1)):
        outputs = play(module, {name: each[:, rows] for name, each in inputs.items()}, size)
        require_same(outputs, {name: each[:, rows] for name, each in expected.items()})
    assert str(ROOT).encode() not in model.read_bytes()


@pytest.mark.slow
def test_continuous_actions_come_out_of_onnx_in_the_environments_units(tmp_path):
    trained, options = make(CASES["beta"])
    trained.save(tmp_path / "agent.pt")
    inputs, expected = three_rows(trained, options)
    model = rapport.export(tmp_path / "agent.pt", tmp_path / "agent.onnx")
    require_same(play_alone(model, inputs), expected)


def test_an_observation_is_its_arrays_end_to_end():
    picture = {"kind": "box", "shape": [1, 1, 2], "scale": 255.0}
    choices = {"kind": "choices", "sizes": [2, 3], "starts": [0, -1]}
    form = {"kind": "parts", "parts": [["a", picture], ["b", choices]]}
    flat = spaces.flatten(form, torch.tensor([[0.0, 255, 1, -1]]))
    assert flat.tolist() == [[0, 1, 0, 1, 1, 0, 0]]


class Branching(torch.nn.Identity):
    def forward(self, x, z):
        return x if x.sum() > 0 else -x


class BranchingNetwork(Network):
    def make_body(self, settings, inputs, latent_size):
        return Branching(), inputs


@pytest.mark.parametrize(
    ("flags", "words", "message"),
    [
        (HISTORY | {"encoder_base": "tf"}, "", "cannot be exported: .*--encoder-base tf"),
        (HISTORY | {"sample_size": 2}, "", "cannot be exported: with --sample-size"),
        ({"env_name": WORKSHOP}, "", "mix choices with real numbers"),
        ({"joint_training": True, "network": "branching"}, "", "--network branching cannot be"),
        ({}, "", "give --opponent, from 0 to 2"),
        ({}, "--opponent 3", "give --opponent, from 0 to 2"),
        (HISTORY, "--opponent 0", "--opponent is for an agent that is told"),
        ({"joint_training": True}, "--window 2", "with a history encoder"),
        (HISTORY, "--seat 1", "trained by self-play"),
        (HISTORY, "--out agent.pt", r"must end in \.onnx or \.pt2"),
    ],
)
def test_what_cannot_be_exported_is_named(flags, words, message, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(NETWORKS._parts, "branching", BranchingNetwork)
    monkeypatch.chdir(tmp_path)
    make(flags)[0].save("agent.pt")
    assert main(["export", "agent.pt", *words.split()]) == 2
    assert re.search(message, error := capsys.readouterr().err) and error.count("\n") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["agent.pt"]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r'pip install "\.\[onnx\]"'):
        rapport.export("kuhn", tmp_path / "agent.onnx")


def test_an_agent_needs_no_code_of_its_game(tmp_path, monkeypatch):
    trained, _ = make(HISTORY | {"generous_to": 2})
    trained.save(file := tmp_path / "agent.pt")
    monkeypatch.delitem(GAMES._parts, "Ragged")
    agent, obs = rapport.load_agent(file), np.ones(4)
    assert agent.probabilities(obs) == pytest.approx(Agent(trained).probabilities(obs))
    agent.trained.save(tmp_path / "again.pt")
    assert saved(tmp_path / "again.pt")["config"] == saved(file)["config"]
    for needs_the_game in (agent.trained.task, lambda: Trained.load(file)):
        with pytest.raises(UserError, match="needs --plugin"):
            needs_the_game()
