"""The incremental form, the batched form and the definition of z agree."""

import numpy as np
import pytest
import torch

from learning.model.encoder import definition
from learning.model.encoder.scan import doubling_scan, prefix_totals
from learning.storage.history import ContextRule, HistoryIndex
from learning.storage.packing import Packed
from learning.storage.rollout import Minibatches
from tests.tiny_games import LATENT, skip_steps, trainer_for

PERIOD = 4
TRANSFORMER = {"encoder_base": "tf", "tf_hidden_dim": 8, "tf_n_heads": 2, "tf_n_layers": 2}
CONTEXTS = [
    {},
    {"last_episode_only": True},
    {"pop_oldest_episode": True},
    {"sample_size": 2},
    {"history_refresh_interval": 2},
    {"pop_oldest_episode": True, "sample_size": 1, "history_refresh_interval": 2},
]
CASES = [
    *({"agg_func": name} for name in ("sum", "max", "mean_max", "attn")),
    *CONTEXTS,
    *(TRANSFORMER | context for context in CONTEXTS),
    TRANSFORMER | {"agg_func": "attn", "tf_pos_emb": "none"},
    {"agg_func": "max", "pop_oldest_episode": True},
    {"act_after_agg": True, "has_rew_done": True, "has_meta_time_step": True},
    {"has_next_obs": True, "has_rew_done": True, "has_meta_time_step": True},
    {"has_time_step": True, "all_has_all_time_steps": True, "has_rew_done": True},
]


def make(flags):
    return trainer_for("Ragged", history_size=PERIOD, deterministic_latent=True, **LATENT | flags)


class Diary:
    """Writes down each row's tokens from what the environment reports, episode by episode."""

    def __init__(self, trainer, flags):
        env, self.flags = trainer.collector.env, flags
        self.episodes = [[[]] for _ in range(env.num_rows)]
        self.moments = []
        real_step, seen = env.step, [env.observe()]

        def step(action):
            result = real_step(action)
            self.moments.append([(len(row) - 1, len(row[-1])) for row in self.episodes])
            for n, row in enumerate(self.episodes):
                done = bool(result.done[n])
                if result.valid[n]:
                    one_hot = torch.eye(3)[action[n, 0]]
                    outcome = result.final.obs[n], float(result.reward[n]), done
                    self.write(row, seen[0].obs[n], one_hot, *outcome, len(row[-1]) + 1)
                if done:
                    blank = torch.zeros(3), torch.zeros(4), 0.0
                    self.write(row, result.final.obs[n], *blank, True, len(row[-1]))
                    row.append([])
            seen[0] = result.next
            return result

        env.step = step

    def write(self, row, obs, action, next_obs, reward, done, steps):
        extras = next_obs.tolist() if self.flags.get("has_next_obs") else []
        extras += [reward, float(done)] if self.flags.get("has_rew_done") else []
        extras += [steps / 4] if self.flags.get("has_time_step") else []
        if self.flags.get("has_meta_time_step"):
            extras.append((len(row) - 1) % PERIOD / PERIOD)
        row[-1].append(torch.cat([obs, action, torch.tensor(extras)]))

    def context(self, rule, row, episode):
        flags = self.flags
        first = 0 if flags.get("pop_oldest_episode") else episode - episode % PERIOD
        finished = list(range(first, episode))
        finished = finished[
            : len(finished) - len(finished) % flags.get("history_refresh_interval", 1)
        ]
        finished = [each for each in finished if each > episode - PERIOD]
        if size := flags.get("sample_size"):
            drawn, _ = rule.members(HistoryIndex(*np.array([[row], [episode], [first], [0]])))
            assert set(drawn) <= set(finished) and len(set(drawn)) == min(size, len(finished))
            return drawn.tolist()
        return finished[-1:] if flags.get("last_episode_only") else finished


def transform(transformer, x, positional):
    """The same weights, as a textbook causal transformer."""
    x = transformer.embed(x)
    if positional:
        angle = torch.arange(len(x))[:, None] / 10_000 ** (torch.arange(0, 8, 2) / 8)
        x = x + torch.stack([angle.sin(), angle.cos()], -1).flatten(1)
    for block in transformer.blocks:
        normed = block.before_attention(x)
        parts = (block.query(normed), *block.key_and_value(normed).chunk(2, 1))
        heads = [part.view(len(x), 2, 4).transpose(0, 1) for part in parts]
        attended = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + block.merge(attended.transpose(0, 1).flatten(1))
        x = x + block.mlp(block.before_mlp(x))
    return transformer.norm(x)


def aggregate(level, elements, flags):
    if not len(elements):
        return torch.zeros(level.width)
    x = torch.stack(list(elements))
    if level.transformer:
        x = transform(level.transformer, x, flags.get("tf_pos_emb") != "none")
    name = flags.get("agg_func", "mean")
    if name == "mean_max":
        means, maxima = x.chunk(2, 1)
        return torch.cat([means.mean(0), maxima.amax(0).relu()])
    if name == "attn":
        return (10 * torch.tanh(x @ level.aggregation.query / 10)).softmax(0).mul(x).sum(0)
    return getattr(x, {"max": "amax"}.get(name, name))(0)


def by_definition(trainer, diary, row, episode, seen):
    encoder, flags = trainer.policy.encoder, diary.flags
    rule, episodes = trainer.collector.player.history.rule, diary.episodes[row]
    context = [episodes[each] for each in diary.context(rule, row, episode)]
    if not flags.get("last_episode_only"):
        context.append(episodes[episode][:seen])
    summaries = [
        aggregate(encoder.steps, encoder.pre(torch.stack(tokens)) if tokens else [], flags)
        for tokens in context
    ]
    summary = aggregate(encoder.episodes, summaries, flags)
    z = encoder.post((summary.tanh() if flags.get("act_after_agg") else summary)[None])[0]
    empty = torch.zeros(0, encoder.pre.layers[0].weight.shape[1])
    stacked = [torch.stack(tokens) if tokens else empty for tokens in context]
    torch.testing.assert_close(definition.encode(encoder, stacked), z, atol=1e-5, rtol=1e-4)
    return z


@pytest.mark.parametrize("flags", CASES, ids=str)
def test_both_forms_and_their_gradients_equal_the_definition(flags):
    trainer = make(flags | {"num_processes": 3, "lr": 0.02})
    skip_steps(trainer.collector.env, every=5)
    diary = Diary(trainer, flags)
    for _ in range(2):
        trainer.update()
    rollout = trainer.collector.collect()
    assert (rollout["place"][0, :, 1] % PERIOD).any(), "a period must span the rollouts"

    moments = [(n, *moment) for rows in diary.moments[-9:] for n, moment in enumerate(rows)]
    naive = torch.stack([by_definition(trainer, diary, *moment) for moment in moments])
    learned = trainer.policy.encoder(rollout.whole())
    torch.testing.assert_close(learned, naive, atol=2e-5, rtol=1e-4)
    torch.testing.assert_close(rollout["latent"].flatten(0, 1), naive.relu(), atol=2e-5, rtol=1e-4)

    probe, parameters = torch.randn_like(naive), list(trainer.policy.encoder.parameters())
    fast, slow = (torch.autograd.grad((z * probe).sum(), parameters) for z in (learned, naive))
    torch.testing.assert_close(fast, slow, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("flags", [{}, {"agg_func": "max"}, TRANSFORMER], ids=str)
def test_z_depends_on_no_later_token_and_no_other_period(flags):
    trainer = make(flags | {"num_steps": 30})
    rollout = trainer.collector.collect()
    before = trainer.policy.encoder(rollout.whole())
    state = rollout.history.state_dict()
    row, episode = 2, PERIOD + 1
    token = np.flatnonzero(state["keys"] == episode * 6 + row)[1]
    state["tokens"][token] += 3
    moved = (trainer.policy.encoder(rollout.whole()) != before).any(1)

    at_row, at_episode, _, seen = rollout["place"].flatten(0, 1).T
    is_later = (at_episode > episode) | ((at_episode == episode) & (seen > 1))
    assert moved.tolist() == ((at_row == row) & (at_episode < 2 * PERIOD) & is_later).tolist()
    assert moved.any()


def test_a_minibatch_holds_whole_periods_and_an_epoch_every_step_once():
    trainer = make({"num_steps": 30})
    rollout = trainer.collector.collect()
    rollout["number"] = torch.arange(180).view(30, 6)
    batches = list(Minibatches(rollout, trainer.policy.batching).epoch(4))
    assert sorted(torch.cat([batch["number"] for batch in batches]).tolist()) == list(range(180))
    periods = [set((batch["period"] * 6 + batch["number"] % 6).tolist()) for batch in batches]
    assert sum(map(len, periods)) == len(set().union(*periods))


def test_old_periods_are_dropped_and_no_encoder_means_no_history():
    trainer = make({})
    for _ in range(10):
        trainer.update()
    assert len(trainer.collector.player.history.storage.state_dict()["keys"]) <= 6 * PERIOD * 5
    assert trainer_for("Ragged", joint_training=True).collector.collect().history is None


def test_the_sample_of_episodes_is_even():
    places = HistoryIndex(
        np.arange(3000), np.full(3000, 4), np.zeros(3000, int), np.zeros(3000, int)
    )
    drawn, _ = ContextRule(sample_size=2).members(places)
    np.testing.assert_allclose(np.bincount(drawn) / 3000, 0.5, atol=0.04)


def test_the_compiled_scan_equals_the_plain_torch_one_that_a_gpu_uses():
    packed = Packed(np.array([3, 0, 9, 1, 4]))
    x = torch.randn(17, 5, dtype=torch.float64, requires_grad=True)

    def compiled(x):
        return prefix_totals(x, packed, packed.sequence, packed.position + 1, torch.add, 0.0)

    torch.testing.assert_close(compiled(x), doubling_scan(x, packed, torch.add, 0.0)[:-1])
    assert torch.autograd.gradcheck(compiled, x)
