"""Every compiled fast path against its plain torch form, gradients too."""

import copy

import pytest
import torch
from gymnasium import spaces
from torch.testing import assert_close

from environment.spaces import ActionSpec
from learning import PPO_, Network
from learning.algo.fused_ppo import DirectGradients, FusedLoss
from learning.algo.optimiser import FlatAdam
from learning.kernels import dense
from learning.kernels.product import IS_AVAILABLE
from learning.model import distributions, inputs
from learning.model.inputs import RunningMoments
from learning.model.layers import ACTIVATIONS, MLP, Linear
from learning.model.recurrent import GRU
from tests.control_envs import control_name
from tests.tiny_games import LATENT, trainer_for, weights

needs_fused_layers = pytest.mark.skipif(not IS_AVAILABLE, reason="needs AVX2")


def result_and_gradients(mlp, x, z):
    y = mlp(x, z)
    direction = torch.randn(y.shape, generator=torch.Generator().manual_seed(1), dtype=torch.float)
    sources = [x, *mlp.parameters(), *[z] * (z is not None)]
    return y, *torch.autograd.grad(y, sources, direction.to(y))


@needs_fused_layers
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("shape", "hidden", "outputs", "latent_size", "density", "threads"),
    [
        ((1, 1), [1], 1, 0, 1, 1),
        ((49, 7), [113, 9], None, 0, 1, 1),
        ((200, 150), [64, 33], 6, 5, 0.01, 2),
        ((5, 4), [16], 2, 3, 0, 1),
        ((3, 101, 7), [40, 17], 3, 2, 0.5, 2),
    ],
)
def test_fused_layers_equal_torchs_in_double_precision(
    activation, shape, hidden, outputs, latent_size, density, threads, monkeypatch
):
    monkeypatch.setattr(dense, "PRODUCTS_FOR_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    policies = shape[0] if len(shape) == 3 else 1
    mlp = MLP(shape[-1], hidden, activation, outputs, policies, latent_size)
    for layer in mlp.layers:
        layer.start_like_torch()
    x = (3 * torch.randn(shape) * (torch.rand(shape) < density)).requires_grad_()
    z = torch.randn(*shape[:-1], latent_size, requires_grad=True) if latent_size else None
    fast = result_and_gradients(mlp, x, z)
    with torch.no_grad():
        assert torch.equal(mlp(x, z), fast[0])
    plain = result_and_gradients(mlp.double(), x.double(), z if z is None else z.double())
    assert "DenseLayers" in fast[0].grad_fn.name()
    assert "DenseLayers" not in plain[0].grad_fn.name()
    assert_close(fast, plain, atol=5e-5, rtol=1e-5, check_dtype=False)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fused_layers_pass_on_nan_and_survive_huge_inputs(activation):
    mlp, x = MLP(2, [8], activation, 1), torch.tensor([[torch.nan, 0], [1e6, -1e6]])
    fast = mlp(x)
    assert fast[0].isnan()
    assert_close(fast[1], mlp.double()(x.double())[1].float(), rtol=1e-4, atol=1e-4)


def test_fused_layers_leave_a_wrong_width_to_torchs_error():
    with pytest.raises(RuntimeError, match="shapes"):
        MLP(3, [8], "tanh")(torch.zeros(2, 4))


def gradient_penalty(mlp, x, z):
    mlp.layers[1].weight = mlp.layers[0].weight
    y = mlp(x.requires_grad_(), z * x[:, :2])
    (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    return torch.autograd.grad(y.sum() + slope.square().sum(), [x, *mlp.parameters()])


def batched_gradients(mlp, x, z):
    return torch.autograd.functional.jacobian(mlp, (x, z), vectorize=True)


def transformed(mlp, x, z):
    return torch.func.jacrev(mlp)(x, z), torch.vmap(mlp)(x[:, None], z[:, None])


@torch.no_grad()
def forward_mode(mlp, x, z):
    with torch.autograd.forward_ad.dual_level():
        y = mlp(torch.autograd.forward_ad.make_dual(x, x + 1), z)
        return torch.autograd.forward_ad.unpack_dual(y).tangent


@torch.no_grad()
def traced(mlp, x, z):
    return torch.jit.trace(mlp, (x, z), check_trace=False)(-x, z)


def autocast(mlp, x, z):
    with torch.autocast("cpu", torch.bfloat16):
        return MLP(3, [3], "tanh")(x)


def replaced_layer(mlp, x, z):
    mlp.layers[1] = Linear(3, 3)
    return mlp(x, z)


def resized_layer(mlp, x, z):
    mlp.layers[2].weight, mlp.layers[2].bias = Linear(3, 4).parameters()
    return mlp(x, z)


def hooked(mlp, x, z):
    calls = []
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: calls.append(1)):
        mlp(x, z)
    mlp.layers[2].register_full_backward_pre_hook(lambda *_: calls.append(2))
    mlp(x, z).sum().backward()
    return calls


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*(torch.jit|batching rule)")
@pytest.mark.parametrize(
    "use",
    [
        *(gradient_penalty, batched_gradients, traced, autocast),
        *(replaced_layer, resized_layer, hooked),
        *(pytest.param(use, marks=pytest.mark.slow) for use in (transformed, forward_mode)),
    ],
)
def test_fused_layers_do_all_else_that_torchs_do(use, monkeypatch):
    def result():
        torch.manual_seed(0)
        return use(MLP(3, [3, 3], "tanh", 1, latent_size=2), torch.randn(5, 3), torch.randn(5, 2))

    fast = result()
    monkeypatch.setattr(dense.DenseStack, "suits", lambda *args: False)
    assert_close(fast, result())


def test_a_networks_own_head_is_the_one_that_learns(monkeypatch):
    def with_own_heads(self, *args, build=Network.__init__):
        build(self, *args)
        for name, head in list(self.heads.items()):
            self.heads[name] = torch.nn.Linear(self.feature_size, head.weight.shape[2])

    monkeypatch.setattr(Network, "__init__", with_own_heads)
    trainer = trainer_for("CartPole-v1")
    before = trainer.policy.actor.heads["action"].weight.clone()
    trainer.update()
    assert not torch.equal(trainer.policy.actor.heads["action"].weight, before)


def test_the_compiled_loss_reads_a_minibatch_as_it_was_changed(monkeypatch):
    def without_advantages(self, rollout, minibatches=PPO_.minibatches):
        for batch in minibatches(self, rollout):
            batch["advantage"].zero_()
            yield batch

    monkeypatch.setattr(PPO_, "minibatches", without_advantages)
    trainer = trainer_for("CartPole-v1", entropy_coef=0)
    before = copy.deepcopy(trainer.policy.actor.state_dict())
    trainer.update()
    assert_close(trainer.policy.actor.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("watched", ["step", "gradient"])
def test_ppo_skips_neither_an_optimisers_own_step_nor_a_gradient_hook(watched):
    trainer, calls = trainer_for("CartPole-v1", num_epochs=2, num_mini_batch=3), []
    optimiser, weight = trainer.algorithm.optimiser, next(trainer.policy.parameters())
    if watched == "step":
        optimiser.step = lambda loss, step=optimiser.step: calls.append(loss) or step(loss)
    else:
        weight.register_post_accumulate_grad_hook(calls.append)
    trainer.update()
    assert len(calls) == 6


def tie_first_weights(trainer):
    policy = trainer.policy
    policy.critic.body.layers[0].weight = policy.actor.body.layers[0].weight
    trainer.algorithm = PPO_(trainer.setup)


def shift_observations(trainer):
    def shifted(rollout, minibatches=trainer.algorithm.minibatches):
        for batch in minibatches(rollout):
            batch["obs"].add_(0.1)
            yield batch

    trainer.algorithm.minibatches = shifted


@pytest.mark.slow
@pytest.mark.parametrize("change", [tie_first_weights, shift_observations])
def test_leaving_out_columns_of_zeros_changes_nothing(change):
    def trained(**flags):
        grid = {"multi_agent": 2, "joint_training": True, "obs_type": "grid"}
        trainer = trainer_for("OvercookedAI", lr=0.01, eps=1e-3, **grid, **flags)
        change(trainer)
        trainer.update()
        return weights(trainer)

    assert_close(trained(), trained(compiled_loss=False), atol=1e-4, rtol=1e-3)


def test_flat_adam_equals_torchs_and_reads_its_state():
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.randn(shape)) for shape in ((3, 5), (1,), (17,))]
    theirs = copy.deepcopy(ours)

    def groups(parameters):
        unusual = {"lr": 0.02, "betas": (0.5, 0.6), "weight_decay": 0.3}
        return [{"params": parameters[:2], "lr": 0.1}, {"params": parameters[2:], **unusual}]

    flat, plain = (
        FlatAdam(groups(ours), ours[::-1], 1e-5),
        torch.optim.Adam(groups(theirs), eps=1e-5),
    )
    for step in range(6):
        if step == 4:
            flat = FlatAdam(groups(ours), ours, 1e-5)
            flat.load_state_dict(plain.state_dict())
        for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            one.grad = other.grad = None if step % 3 == number else torch.randn_like(one)
        flat.gather_gradients()
        flat.step()
        plain.step()
        assert_close(ours, theirs)
    assert_close(flat.state_dict()["state"], plain.state_dict()["state"])


def test_two_optimisers_can_share_a_parameter():
    weight = torch.nn.Parameter(torch.zeros(2))
    for adam in [FlatAdam([{"params": [weight], "lr": lr}], [weight], 1e-8) for lr in (1, 10)] * 2:
        weight.grad = -torch.ones(2)
        adam.gather_gradients()
        adam.step()
    assert weight.tolist() == pytest.approx([22, 22])


TOLD = {"latent_training": True, "e2e_obj": True, "use_latent_critic": True}


@needs_fused_layers
@pytest.mark.parametrize(
    ("game", "flags", "is_direct"),
    [
        ("CartPole-v1", {"clip_param": 0.02, "value_loss_coef": 2}, True),
        ("CartPole-v1", {"minibatch_advantage_norm": True, "critic_only_obs": [1]}, True),
        ("CartPole-v1", {"disable_clipped_value_loss": True, "critic_lr": 0.02}, True),
        ("CartPole-v1", {"target_kl": 1e-4, "clip_each_network": True}, True),
        (control_name("Aim"), {"clip_param": 0.05}, True),
        ("Ragged", {"joint_training": True}, True),
        ("OvercookedAI", {"multi_agent": 2, "joint_training": True, "obs_type": "grid"}, True),
        ("classic/tictactoe_v3", {"num_steps": 20}, True),
        ("Guess", TOLD | {"identity_encoder": True}, True),
        ("Guess", TOLD | {"emb_encoder": True, "deterministic_latent": True}, False),
        ("Guess", LATENT | {"auxiliary_policy_cls_coef": 1}, False),
        ("CartPole-v1", {"share_actor_critic": True}, False),
        ("CartPole-v1", {"critic_warmup_updates": 2}, False),
        (control_name("Aim"), {"layer_norm": True}, False),
    ],
)
def test_ppos_fast_paths_learn_and_log_what_the_plain_one_does(game, flags, is_direct, monkeypatch):
    def train(**more):
        trainer = trainer_for(game, lr=0.01, entropy_coef=0.3, eps=1e-3, **flags, **more)
        for _ in range(2):
            trainer.update()
        gradients = [p.grad for p in trainer.policy.parameters()]
        return weights(trainer), gradients, trainer.setup.logger.take()

    def counted(kind, name):
        method = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *args: used.add(kind) or method(*args))

    used = set()
    counted(FusedLoss, "__call__")
    counted(DirectGradients, "backward")
    fast = train()
    assert used == {FusedLoss, *[DirectGradients] * is_direct}
    monkeypatch.setattr(dense.DenseStack, "suits", lambda *args: False)
    used.clear()
    assert_close(fast, train(compiled_loss=False), atol=1e-4, rtol=1e-3)
    assert not used


def test_compiled_sampling_and_standardising_equal_torchs(monkeypatch):
    torch.manual_seed(0)
    action, moments = ActionSpec.of(spaces.MultiDiscrete([3, 1, 4])), RunningMoments(8, clip=1.5)
    x, mask = 3 * torch.randn(500, 8), (torch.rand(500, 8) < 0.7) | (torch.arange(8) % 3 == 0)
    moments.update(x[:50] + 1)

    def results():
        torch.manual_seed(1)
        return distributions.Categorical(x, action, mask).sample(), moments(x)

    fast = results()
    for module in (distributions, inputs):
        monkeypatch.setattr(module, "is_plain", lambda tensor: False)
    assert_close(fast, results(), atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(5,), (2, 5)])
def test_layers_with_a_latent_run_under_autocast(shape):
    torch.manual_seed(0)
    mlp = MLP(3, [8], "relu", 2, num_policies=len(shape), latent_size=4)
    x, z = torch.randn(*shape, 3), torch.randn(*shape, 4)
    with torch.autocast("cpu", torch.bfloat16):
        y = mlp(x, z)
    assert y.dtype == torch.bfloat16
    assert_close(y.float(), mlp(x, z), atol=0.05, rtol=0.05)


@needs_fused_layers
@pytest.mark.parametrize(
    ("inputs", "size", "counts"), [(1, 1, [1]), (7, 37, [5] * 4), (20, 64, [61, 60, 7, 7, 1])]
)
def test_the_compiled_gru_equals_torchs_in_double_precision(inputs, size, counts):
    torch.manual_seed(0)
    gru = GRU(inputs, size, 1)
    gru.from_input.start_like_torch()
    gru.from_memory.start_like_torch()
    x, first = 3 * torch.randn(sum(counts), inputs), torch.randn(counts[0], size)
    direction = torch.randn(sum(counts), size)

    def results(dtype):
        given = [each.to(dtype).requires_grad_() for each in (x, first)]
        sources = [*given, *gru.to(dtype).parameters()]
        states = gru.unroll(*given, counts)
        score = (states * direction).sum()
        gradients = torch.autograd.grad(score, sources, retain_graph=True)
        [slope] = torch.autograd.grad(score, given[0], create_graph=True)
        return states, *gradients, *torch.autograd.grad(slope.square().sum(), sources)

    fast, plain = results(torch.float32), results(torch.float64)
    assert "GRUSteps" in fast[0].grad_fn.next_functions[0][0].name()
    for ours, theirs in zip(fast, plain, strict=True):
        assert_close(ours.double(), theirs, rtol=1e-4, atol=1e-4)
