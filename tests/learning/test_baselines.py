"""PLASTIC, MeLIBA and GSCU: each rule against a known answer, and each as a run like any other."""

import math

import numpy as np
import pytest
import torch

from environment import GAMES, Peer, PeerSet, PeerSpec, Pools, UserError
from environment.common.arrays import uniform
from environment.leduc import analysis as leduc
from evaluation import OnlineSettings, online_test
from evaluation.analyses.leduc import strategies_of
from learning import Agent, Trainer, configure, load_agent
from learning.acting.network_peer import _Slots
from learning.acting.player import Player
from learning.checkpoints.trained import Trained
from learning.export.step import AgentStep
from learning.model.belief.base import Stage
from learning.model.belief.gscu import TABLE_GAIN
from learning.model.belief.plastic import polynomial_weights
from learning.storage.batch import Batch
from learning.storage.packing import Packed
from tests.learning.test_grid import through_a_file
from tests.tiny_games import Guess, mean_reward, trainer_for, weights

METHODS = ("plastic", "meliba", "gscu")
CONVENTIONS = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.15, 0.6]])
"""[peer, action]: how often each peer plays each action."""
SMALL = {"hidden_dims": [16], "belief_width": 8, "num_processes": 6, "num_steps": 9}
SMALL |= {"num_epochs": 1, "num_mini_batch": 2, "history_size": 4}
PLAIN = {"normalize_obs": False}


class Follower(Peer):
    def act(self, rows):
        draws = np.array([uniform(self.streams, row) for row in rows])
        return (draws[:, None] > CONVENTIONS.cumsum(1)[self.variant[rows], :2]).sum(1)


@GAMES.register("Followers")
class Followers(Guess):
    """A matrix game that pays for matching a peer, which mostly follows its convention."""

    def pools(self):
        pool = [PeerSet((PeerSpec(Follower, {"n": n}, f"convention {n}"),)) for n in range(3)]
        return Pools(pool, pool, pool)


def small(method, game="Followers", **flags):
    return trainer_for(game, method, **SMALL | flags)


def zero(*modules):
    for module in modules:
        for parameter in module.parameters():
            parameter.data.zero_()


def give_true_models(plastic, evidence):
    """The networks then compute log CONVENTIONS, with peer i's code the i-th unit vector."""
    zero(plastic)
    plastic.codes.data[:, :3], table = torch.eye(3), torch.tensor(CONVENTIONS).log().T
    if evidence == "peer":
        plastic.model.network.layers[-1].bias.data.view(3, -1)[:, :3] = table
        return
    first, second, last = (layer.weight.data[0] for layer in plastic.model.after.layers)
    # After 4 entries of observation and 3 of action, the next observation shows the peer's move.
    first[8:11, :3], second[:3, :3], last[:3, :3] = torch.eye(3), torch.eye(3), table


def beliefs_after(agent, moves):
    """The belief, and the index of the response that is then played, after each move."""
    for move in moves:
        action = agent.act(0)
        peers = {"peer_obs": np.eye(4)[0], "peer_action": move, "final_peer_obs": np.eye(4)[0]}
        agent.observe(1 + move, float(action == move), True, **peers)
        belief = agent._player.belief
        told = belief.inputs(torch.tensor([0]))["belief"].argmax().item()
        yield belief.state["log_belief"][0].exp().numpy(), told


def bayes_filter(moves):
    belief = np.full(3, 1 / 3)
    for move in moves:
        belief = belief * CONVENTIONS[:, move] / (belief @ CONVENTIONS[:, move])
        yield belief


@pytest.mark.parametrize("evidence", ["own", "peer"])
def test_plastic_with_an_eta_of_one_is_bayes_rule(evidence):
    trainer = small("plastic", plastic_eta=1, belief_evidence=evidence, **PLAIN)
    give_true_models(trainer.policy.belief, evidence)
    assert trainer.trained().is_privileged == (evidence == "peer")
    agent, moves = Agent(trainer.trained()), [0, 2, 2, 1, 1, 1, 1, 0, 2, 2, 2, 2, 2]
    for _ in range(2):
        played = list(beliefs_after(agent, moves))
        for (belief, told), exact in zip(played, bayes_filter(moves), strict=True):
            assert belief == pytest.approx(exact, abs=1e-6) and told == exact.argmax()
        assert {told for _, told in played} == {0, 1, 2}
        agent.reset()


@pytest.mark.parametrize(
    ("evidence", "kept"), [("peer", [0.94, 0.82, 0.85]), ("own", [1, 0.8 + 0.2 / 7, 0.8 + 0.5 / 7])]
)
def test_a_smaller_eta_forgives(evidence, kept):
    trainer = small("plastic", plastic_eta=0.2, belief_evidence=evidence, **PLAIN)
    give_true_models(trainer.policy.belief, evidence)
    ((belief, _),) = beliefs_after(Agent(trainer.trained()), [0])
    assert belief == pytest.approx(np.array(kept) / sum(kept))


def test_no_peer_is_rounded_out_for_good():
    belief = polynomial_weights(torch.zeros(1, 2), torch.tensor([[0.0, -500]]), 1)
    belief = polynomial_weights(belief, torch.tensor([[-500, 0.0]]), 1)
    assert belief.exp()[0].tolist() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("evidence", ["own", "peer"])
def test_the_models_loss_by_hand(evidence):
    plastic = small("plastic", belief_evidence=evidence, **PLAIN).policy.belief
    give_true_models(plastic, evidence)
    one, start, shown = torch.tensor([1]), torch.eye(4)[:1], torch.eye(4)[3:]
    step = {"obs": start, "action": one[None], "reward": 0.0 * one, "done": one.bool()}
    step |= {"final_obs": shown, "peer_obs": start, "peer_action": shown[:, 1:], "peer_id": one}
    # Peer 1 played action 2, which the three play with probabilities 0.1, 0.3 and 0.6.
    expected = -math.log(0.3)
    if evidence == "own":
        expected += math.log(3) + 1e-3 * np.square(np.log([0.1, 0.3, 0.6])).mean()
    assert plastic.model.loss(Batch(step), plastic.codes).item() == pytest.approx(expected)


@pytest.mark.slow
def test_the_models_that_plastic_learns_come_near_bayes_rule():
    sizes = {"num_processes": 600, "num_steps": 4, "num_env_steps": 60_000, "lr": 0.01}
    sizes |= {"belief_width": 32, "num_mini_batch": 6}
    trainer = small("plastic", plastic_eta=1, belief_model_steps="80%", **sizes)
    while trainer.step < trainer.last_step:
        trainer.update()
    moves = [0, 2, 2, 1, 1, 1]
    learned = [belief for belief, _ in beliefs_after(Agent(trainer.trained()), moves)]
    assert np.array(learned) == pytest.approx(np.array(list(bayes_filter(moves))), abs=0.1)


def meliba_loss(trainer, monkeypatch):
    """On a minibatch whose periods began in an earlier rollout, with z at the posterior's mean."""
    trainer.collector.collect()
    batch = next(trainer.algorithm.minibatches(trainer.collector.collect()))
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    part = trainer.setup.objectives["meliba"]
    return part, batch, part.loss(trainer.policy(batch))


def test_melibas_loss_by_hand():
    trainer = small("meliba", latent_dim=1, meliba_kl_coef=0.5)
    meliba, part = trainer.policy.belief, trainer.setup.objectives["meliba"]
    zero(meliba, part)
    # The memory halves at each step, and its first unit is the character's mean.
    meliba.head.data[0, 0] = 1
    part.head.layers[-1].bias.data[..., 0] = math.log(2)
    batch = trainer.collector.collect().whole()
    fields = {name: batch[name][:2] for name in (*part.reads, "belief")}
    fields |= {"belief_memory": torch.full((2, 8), 4.0), "peer_action": torch.eye(3)[:2]}
    batch = Batch(fields, torch.arange(2))
    batch.periods = Packed(np.array([2]))
    # Means of 4, 2 and 1 give KLs of 2 and 1/2. The decoder says (1/2, 1/4, 1/4), and step 0
    # predicts both actions, step 1 only its own: three pairs.
    expected = (math.log(2) + 2 * math.log(4) + 0.5 * (2 + 0.5)) / 3
    loss = part.loss(trainer.policy(batch, actor=False, critic=False))
    assert loss.item() == pytest.approx(expected)


def test_melibas_loss_is_that_of_a_loop_over_steps(monkeypatch):
    trainer = small("meliba", "Ragged", meliba_decodes=100, meliba_kl_coef=0.3, **PLAIN)
    part, batch, loss = meliba_loss(trainer, monkeypatch)
    meliba, total, pairs = part.belief, 0, 0
    steps, periods = meliba.reader(batch), batch.periods
    assert len(set(periods.lengths)) > 1 and batch["belief_memory"][periods.starts].any()
    for t in range(len(batch)):
        memory = batch["belief_memory"][t : t + 1]
        after = meliba.gru.advance(meliba.gru.from_input(meliba.read(steps)[t : t + 1]), memory)
        old, new = (
            torch.distributions.Normal(mean, (0.5 * log_variance).exp())
            for mean, log_variance in map(meliba.posterior, (memory, after))
        )
        assert torch.allclose(batch["belief"][t], torch.cat([old.mean, old.variance], 1), atol=1e-5)
        total += 0.3 * torch.distributions.kl_divergence(new, old).sum()
        character, state = old.mean.chunk(2, 1)
        hidden = part.first_state(state).tanh()
        for u in range(t, (periods.starts + periods.lengths)[periods.sequence[t]]):
            x = torch.cat([part.embed(steps.obs[u : u + 1]), character], 1)
            hidden = part.gru.advance(part.gru.from_input(x), hidden)
            logits = part.head(torch.cat([hidden, steps.action[u : u + 1]], 1))
            total, pairs = total - logits.log_softmax(1)[0] @ batch["peer_action"][u], pairs + 1
    assert loss.item() == pytest.approx(total.item() / pairs, rel=1e-4)


def test_meliba_decodes_as_many_posteriors_as_asked(monkeypatch):
    trainer, counts = small("meliba", meliba_decodes=1), []
    part = trainer.setup.objectives["meliba"]
    part.first_state.register_forward_hook(lambda _, z, __: counts.append(len(z[0])))
    _, batch, _ = meliba_loss(trainer, monkeypatch)
    assert counts == [len(batch.periods)] and len(batch) > counts[0]


@pytest.mark.slow
def test_meliba_solves_a_game_that_needs_its_belief():
    trainer = small("meliba", "Guess", num_processes=48, num_steps=4, lr=0.02, gamma=0.5)
    for _ in range(25):
        trainer.update()
    assert mean_reward(trainer) == pytest.approx((1 / 3 + 3) / 4)


def test_gscus_vae_loss_by_hand():
    trainer = small("gscu", latent_dim=1, belief_evidence="peer", gscu_kl_coef=0.5)
    gscu, part = trainer.policy.belief, trainer.setup.objectives["gscu"]
    zero(gscu)
    gscu.table.data[:, 0] = 1 / TABLE_GAIN
    batch = trainer.collector.collect().whole()
    # Uniform guesses cost log 3, and N(1, 1) is 1/2 from the prior. A cycle is 300k steps.
    for step, share in ((0, 0), (150_000, 0.5), (375_000, 0.25)):
        trainer.setup.step = step
        loss = part.loss(trainer.policy(batch))
        assert loss.item() == pytest.approx(math.log(3) + share * 0.5 * 0.5)


def linear_gscu(**flags):
    """A step's log-likelihood is its first feature times the embedding."""
    gscu = small("gscu", latent_dim=1, **flags).policy.belief
    gscu.decode = torch.nn.ZeroPad1d((0, 15))
    return gscu


def test_gscus_fit_by_hand():
    gscu, evidence = linear_gscu(gscu_fit_lr=0.05, gscu_min_std=0.4), torch.zeros(2, 10, 16)
    evidence[:, :, 0] = torch.tensor([[0.05], [-0.2]])
    mean, std = torch.tensor([[0.0], [1.0]]), torch.tensor([[1.0], [0.1]])
    loss = gscu.fit_loss(evidence, mean + 1, 0 * std, (mean, 0 * std))
    assert loss.tolist() == pytest.approx([0.5 - 0.5 * 1, 0.5 + 2 * 2])
    # The exact posterior moves by the prior's variance times the slope, and keeps its deviation.
    with torch.inference_mode():
        fitted, log_std = gscu.fit(evidence + 0, mean + 0, std.log())
    assert fitted.flatten().tolist() == pytest.approx([0.5, 1 - 0.16 * 2], abs=0.04)
    assert log_std.exp().flatten().tolist() == pytest.approx([1, 0.4], abs=0.02)


def test_gscu_refits_after_every_ten_steps_by_fifty_of_adams():
    gscu = linear_gscu(gscu_fit_lr=1e-4)
    gscu.model.features = lambda steps: torch.ones(1, 16)
    state, means = gscu.start(1, "cpu"), []
    for _ in range(20):
        state = gscu.update(state, Batch({"reward": torch.zeros(1)}), None)
        means.append(state["mean"].item())
    assert means == pytest.approx([0] * 9 + [0.005] * 10 + [0.01], rel=1e-3)


def test_exp3_by_hand():
    gscu = small("gscu", latent_dim=1, gscu_exploration=0.2).policy.belief
    start = gscu.start(2, "cpu") | {"mean": torch.full((2, 1), 7.0)}
    gscu.end_episodes(start | {"return": torch.tensor([-2.0, 2])}, Stage.POLICY)
    # The greedy policy has 0.8 × 3/4 + 0.1 = 0.7, so the first row plays it and the second not.
    state = start | {"log_weights": torch.tensor([[1.0, 3]] * 2).log()}
    state |= {"draw": torch.tensor([0.69, 0.71]), "return": torch.tensor([1.0, -1])}
    assert gscu.inputs(state, None, None)["belief"].tolist() == [[7, 1], [0, 0]]
    after = gscu.end_episodes(state, None)
    gains = (after["log_weights"] - state["log_weights"]).flatten().tolist()
    assert gains == pytest.approx([0, 0.1 * 0.75 / 0.7, 0.1 * 0.25 / 0.3, 0], abs=1e-6)
    assert not after["return"].any() and gscu.return_range.tolist() == [-2, 2]


POLICY = {"actor", "critic", "obs_moments"}
STAGES = {
    "plastic": [POLICY | {"model", "codes"}] * 3 + [{"model", "codes"}],
    "gscu": [POLICY | {"model", "decode", "table"}, POLICY, POLICY, {"model", "decode"}],
    "meliba": [POLICY | {"embed", "gru", "head"}] * 4,
}


@pytest.mark.parametrize("method", METHODS)
def test_stages_share_the_budget_and_each_resumes_exactly(method):
    flags = {"num_env_steps": 4 * 54, "normalize_reward": False}
    flags |= {} if method == "meliba" else {"belief_model_steps": 54}
    flags |= {"gscu_embedding_steps": 54} if method == "gscu" else {}
    trainer = small(method, "Ragged", **flags)
    for learning in STAGES[method]:
        saved = through_a_file(trainer.state_dict())
        trainer.update()
        changed = {
            name.removeprefix("encoder.").split(".")[0]
            for name, value in trainer.policy.state_dict().items()
            if not torch.equal(value, saved["policy"][name])
        }
        assert changed - {"return_range"} == learning
        if saved["step"]:
            resumed = Trainer(Trained.from_state(saved, "saved").config, saved)
            resumed.update()
            assert torch.equal(weights(resumed), weights(trainer))
    assert trainer.step == trainer.last_step == 4 * 54


@pytest.mark.parametrize("method", METHODS)
def test_in_play_it_is_not_told_its_peer_and_it_cannot_be_exported(method, tmp_path):
    trainer = small(method, "Ragged", hidden_channels=[2], kernel_sizes=[2])
    trainer.update()
    trainer.trained().save(tmp_path / "agent.pt")
    agent, played = load_agent(tmp_path / "agent.pt"), []
    for opponent in (0, 2):
        torch.manual_seed(0)
        agent.reset(opponent)
        played.append([])
        for obs in torch.randn(12, 1, 2, 2).numpy():
            played[-1].append(agent.probabilities(np.ones((1, 2, 2))).tolist())
            agent.act(obs)
            agent.observe(-obs, 1.0, True)
    assert played[0] == played[1] and any(each != played[0][0] for each in played[0])
    result = online_test(agent.trained, OnlineSettings(repeats=1, episodes=2), intervals=False)
    assert result.pool == "eval" and not result.is_privileged
    with pytest.raises(UserError, match=f"cannot be exported: .*--belief {method}"):
        AgentStep(agent.trained.policy)


def test_as_a_peer_it_learns_from_what_its_move_led_to():
    policy = small("meliba", "Ragged").policy
    seen, slot = torch.randn(2, 1, 4).numpy(), np.array([0])
    slots, agent = _Slots("itself", policy, 1), Agent(Trained(policy, None, [], 0))
    with torch.no_grad():
        agent.act(seen[0].reshape(1, 2, 2))
        agent._pending = agent._pending[0], torch.tensor(slots.act(slot, seen[0], None))
        agent.observe(seen[1].reshape(1, 2, 2), 0.0, False)
        slots.act(slot, seen[1], None)
    ours, theirs = (each._player.belief.state["hidden_state"] for each in (agent, slots))
    assert ours.any() and torch.equal(ours, theirs)


@pytest.mark.slow
@torch.no_grad()
def test_the_strategy_that_leducs_exact_value_foresees_is_the_one_played():
    trainer = small("meliba", "LeducPoker", train_pool_size=7, **PLAIN)
    trainer.policy.actor.heads["action"].weight.data *= 300
    task, rows, states = trainer.task, np.arange(14), leduc.STATES[0]
    env, player = task.make(task.pools.train, 14, period_episodes=4), Player(trainer.policy, 14)
    seen, going = env.observe(), np.ones(14, bool)
    foreseen = strategies_of(player, seen, rows, 0, deterministic=False)
    for _ in range(2):
        assert going.any()
        state = states.number[env.game.node, env.game.cards[:, 0], env.game.cards[:, 2]]
        decision = player.decide(seen)
        played = decision.distribution.log_probs.exp().numpy()
        assert foreseen[rows, state][going] == pytest.approx(played[going], abs=1e-4)
        step = env.step(call := torch.ones(14, 1, dtype=torch.long))
        player.observe(decision, call, step)
        seen, going = step.next, going & ~step.done.numpy()


@pytest.mark.slow
@pytest.mark.parametrize("game", ["KuhnPoker", "Overcooked", "MPE"])
def test_the_recipes_keep_the_period_and_the_budget(game):
    base = configure(game, "generalist").to_dict()
    for method in METHODS:
        values = configure(game, method).to_dict()
        assert values["belief"] == method
        assert all(values[name] == base[name] for name in ("history_size", "num_env_steps"))


@pytest.mark.parametrize(
    ("game", "method", "flags", "reason"),
    [
        ("CartPole-v1", "meliba", {}, "needs peers to model"),
        ("KuhnPoker", "plastic", {"train_pool_size": 1}, "two or more training peer sets"),
        ("KuhnPoker", "gscu", {"multi_agent": 2}, "self-play"),
        ("Guess", "meliba", {"algo": "dqn"}, "needs an algorithm that clips"),
        ("Guess", "plastic", {"latent_training": False}, "--latent-training"),
        ("Guess", "plastic", {"belief_model_steps": "100%"}, "must be below"),
        ("Guess", "gscu", {"gscu_embedding_steps": "85%"}, "never be trained"),
        ("Guess", "meliba", {"belief_evidence": "peer"}, "--belief-evidence has no effect"),
        ("Guess", "gscu", {"plastic_eta": 1}, "--plastic-eta has no effect"),
        ("Guess", "plastic", {"latent_dim": 4}, "--latent-dim has no effect"),
        ("Guess", "meliba", {"contrastive_coef": 1}, "--contrastive-coef has no effect"),
        ("Guess", "pace", {"belief_width": 4}, "--belief-width has no effect"),
    ],
)
def test_what_does_not_suit_is_refused(game, method, flags, reason):
    with pytest.raises(UserError, match=reason):
        configure(game, method, **flags)
