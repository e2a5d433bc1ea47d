"""Starting the student from what its first teacher has learned."""

import torch

from learning.model.layers import MLP
from learning.model.network import Network
from learning.model.policy import LatentPolicy


@torch.no_grad()
def hand_over(teacher: LatentPolicy, student: LatentPolicy) -> None:
    """Copy the hidden layers, as they are for the mean peer, and the observation normaliser.

    The heads stay new, so that the student still explores as an untrained policy does.
    """
    if teacher.obs_moments and student.obs_moments:
        student.obs_moments.load_state_dict(teacher.obs_moments.state_dict())
    for source, target in ((teacher.actor, student.actor), (teacher.critic, student.critic)):
        if not (isinstance(source, Network) and isinstance(target, Network)):
            continue
        learned = {n: w for n, w in source.state_dict().items() if not n.startswith("heads.")}
        if (of_identity := learned.pop("body.layers.0.latent_weight", None)) is not None:
            learned["body.layers.0.bias"] = learned["body.layers.0.bias"] + of_identity.mean(1)
        for name, weight in target.state_dict().items():
            if name in learned and weight.shape == learned[name].shape:
                weight.copy_(learned[name])
            elif name in learned and isinstance(source.body, MLP):
                # The student may have further inputs, and a critic for each opponent.
                weight[:, : learned[name].shape[1]] = learned[name]
