"""Every compiled fast path against its plain torch form, gradients too."""

import copy

import pytest
import torch
from gymnasium import spaces
from torch.testing import assert_close

from environment.spaces import ActionSpec
from learning.algo.adam import FlatAdam
from learning.algo.fused_ppo import DirectGradients, FusedLoss
from learning.kernels import dense
from learning.kernels.product import IS_AVAILABLE
from learning.model import distributions, normalisers
from learning.model.layers import ACTIVATIONS, MLP
from learning.model.normalisers import RunningMoments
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


def test_flat_adam_equals_torchs_and_reads_its_state():
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.randn(shape)) for shape in ((3, 5), (1,), (17,))]
    theirs = copy.deepcopy(ours)

    def groups(parameters):
        return [{"params": parameters[:2], "lr": 0.1}, {"params": parameters[2:], "lr": 0.02}]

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
    for module in (distributions, normalisers):
        monkeypatch.setattr(module, "is_plain", lambda tensor: False)
    assert_close(fast, results(), atol=0, rtol=0)
