"""The batched layers and the action distributions against torch's own."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions as reference

from environment.pictures import Picture
from environment.spaces import ActionSpec
from learning.model import distributions
from learning.model.convolution import Convolution
from learning.model.inputs import RunningMoments
from learning.model.layers import MANY_SAMPLES, Linear
from learning.model.recurrent import GRU, LSTM
from learning.storage.batch import Batch
from tests.tiny_games import LATENT, trained_for, trainer_for

BOX = ActionSpec.of(spaces.Box(-1, 1, (2,)))


@pytest.mark.parametrize(("cell", "torch_layer"), [(GRU, torch.nn.GRU), (LSTM, torch.nn.LSTM)])
def test_each_copy_of_a_recurrent_layer_equals_torchs(cell, torch_layer):
    layer, x = cell(3, 4, num_policies=2), torch.randn(2, 5, 6, 3)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    ours, _ = layer(x.flatten(1, 2), torch.zeros(2, 6, layer.hidden_state_size))
    for copy in range(2):
        theirs = torch_layer(3, 4)
        for side, linear in (("ih", layer.from_input), ("hh", layer.from_memory)):
            getattr(theirs, f"weight_{side}_l0").data = linear.weight[copy].T.contiguous()
            getattr(theirs, f"bias_{side}_l0").data = linear.bias[copy, 0]
        torch.testing.assert_close(ours[copy], theirs(x[copy])[0].flatten(0, 1))


@pytest.mark.parametrize("image", [(2, 5, 6), (5, 6, 3)])
def test_each_copy_of_a_cnn_equals_torchs(image):
    size = int(np.prod(image))
    cnn, x = (
        Convolution(size + 1, [Picture(image)], [(4, 3, 2, 1)], "relu", num_policies=2),
        torch.randn(2, 7, size + 1),
    )
    for copy in range(2):
        picture = x[copy, :, :size].view(7, *image)
        picture = picture.permute(0, 3, 1, 2) if image[2] == 3 else picture
        features = torch.conv2d(picture, cnn.weights[0][copy], cnn.biases[0][copy], 2, 1).relu()
        torch.testing.assert_close(
            cnn(x)[copy], torch.cat([features.flatten(1), x[copy, :, size:]], 1)
        )


def test_weights_start_orthogonal_with_the_stated_gains():
    actor = trainer_for("Guess", **LATENT, hidden_dims=[32, 32]).policy.actor
    first = actor.body.layers[0]
    joined, head = (
        torch.cat([first.weight[0], first.latent_weight[0]]),
        actor.heads["action"].weight[0],
    )
    torch.testing.assert_close(joined @ joined.T, 2 * torch.eye(12))
    torch.testing.assert_close(head.T @ head * 1e4, torch.eye(3))


@pytest.mark.parametrize("name", ["relu", "tanh", "elu", "leaky_relu"])
def test_the_activation_is_the_one_asked_for(name):
    body, x = (
        trainer_for("Guess", joint_training=True, act_func=name).policy.actor.body,
        torch.randn(5, 4),
    )
    torch.testing.assert_close(body(x), getattr(torch.nn.functional, name)(body.layers[0](x)))


def test_a_table_has_a_row_for_each_observation_of_kuhn_poker():
    table = trainer_for("KuhnPoker", joint_training=True, tabular_actor=True).policy.actor
    torch.nn.init.normal_(table.heads["action"])
    blocks = [torch.eye(7), torch.eye(3), torch.eye(4)[:, :3]]
    every = torch.stack(
        [torch.cat([a, b, c]) for a in blocks[0] for b in blocks[1] for c in blocks[2]]
    )
    outputs = table(Batch({"policy_id": torch.zeros(84, dtype=torch.long)}), every, None, None)
    assert len(outputs.heads["action"].unique(dim=0)) == 84


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"recurrent_policy": True, "rnn_hidden_dim": 8, "rnn_chunk_length": 3},
        {"hidden_channels": [2], "kernel_sizes": [2], "share_actor_critic": True},
        {"algo": "dqn", "num_updates": 3, "mini_batch_size": 10},
    ],
    ids=str,
)
def test_one_opponents_data_never_moves_anothers_weights(flags):
    plain, paid = (
        trained_for(3, "Ragged", **flags, generous_to=n, desire_share=0) for n in (None, 1)
    )
    for one, other in zip(plain.policy.parameters(), paid.policy.parameters()):
        assert torch.equal(one[[0, 2]], other[[0, 2]]) and not torch.equal(one[1], other[1])


def test_choices_match_torch_and_obey_their_mask():
    logits, mask = torch.randn(1, 5).expand(20_000, 5), torch.tensor([[1, 1, 1, 0, 1]]).bool()
    ours = distributions.Categorical(logits, ActionSpec.of(spaces.MultiDiscrete([2, 3])), mask)
    theirs = [
        reference.Categorical(logits=x)
        for x in logits.masked_fill(~mask, -torch.inf).split([2, 3], 1)
    ]
    action = ours.sample()
    expected = sum(part.log_prob(action[:, n]) for n, part in enumerate(theirs))
    torch.testing.assert_close(ours.log_prob(action), expected)
    torch.testing.assert_close(ours.entropy(), torch.stack([part.entropy() for part in theirs], 1))
    shares = distributions.encode_action(action, ours.action).mean(0)
    torch.testing.assert_close(
        shares, torch.cat([part.probs[0] for part in theirs]), atol=0.015, rtol=0
    )
    assert shares[3] == 0


@pytest.mark.parametrize("name", distributions.CONTINUOUS)
def test_continuous_actions_match_torch(name):
    parameters = torch.tensor([[0.3, -0.2, 0.5, 0.1]]).expand(20_000, 4)
    first, second = parameters.chunk(2, 1)
    theirs = {
        "gaussian": reference.Normal(first, second.exp()),
        "state_gaussian": reference.Normal(first, torch.nn.functional.softplus(second).sqrt()),
        "beta": reference.TransformedDistribution(
            reference.Beta(first.exp(), second.exp()), reference.AffineTransform(-1, 2)
        ),
    }[name]
    ours = distributions.CONTINUOUS[name](parameters, BOX, None)
    action = ours.sample()
    inside = action.clamp(-0.99, 0.99)
    torch.testing.assert_close(ours.log_prob(inside), theirs.log_prob(inside).sum(1))
    assert abs(ours.entropy()[0].sum() + ours.log_prob(action).mean()) < 0.03
    torch.testing.assert_close(ours.mode()[0], action.mean(0), atol=0.05, rtol=0)
    assert ours.log_prob(torch.tensor([[-1.0, 1.0]])).isfinite().all()


def test_running_moments_equal_those_of_all_the_samples():
    moments, samples = RunningMoments(2, clip=10), torch.randn(500, 2) * 3 + 7
    for part in samples.split([1, 0, 99, 400]):
        moments.update(part)
    torch.testing.assert_close(moments.mean.float(), samples.mean(0), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        moments.variance.float(), samples.var(0, correction=0), atol=1e-4, rtol=0
    )
    assert moments(torch.tensor([[1e9, -1e9]])).tolist() == [[10, -10]]


def test_a_narrow_layer_on_many_samples_equals_the_plain_product():
    layer, x = Linear(7, 3), torch.randn(MANY_SAMPLES, 7, requires_grad=True)
    torch.nn.init.normal_(layer.bias)
    ours, plain = layer(x), x @ layer.weight[0] + layer.bias[0]
    assert not ours.is_contiguous(), "the transposed product was not taken"
    torch.testing.assert_close(ours, plain)
    inputs, weights = (x, layer.weight, layer.bias), torch.randn_like(plain)
    gradients = [torch.autograd.grad(y, inputs, weights) for y in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
