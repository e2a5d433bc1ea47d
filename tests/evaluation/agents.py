"""Agents whose scores are known, and short ways to test them."""

import torch

from environment import GameSettings, Task
from evaluation import OnlineSettings, online_test
from learning import configure
from learning.algo.pace import Classifier
from learning.checkpoints.trained import Trained, describe_pool, new_policy
from learning.files import checkpoint
from tests.tiny_games import LATENT, SECRETS


def untrained(env_name, **flags):
    config = configure(env_name, **{"algo": "ppo", "hidden_dims": [8], "num_env_steps": 1} | flags)
    task = Task(env_name, config[GameSettings])
    return Trained(new_policy(config, task.spec), None, describe_pool(task.pools.train), 1)


@torch.no_grad()
def opinionated(env_name, **flags):
    """Large random weights, so that whatever it sees changes what it does."""
    trained = untrained(env_name, **flags)
    for weight in trained.policy.parameters():
        weight.normal_(0, 0.5)
    return trained


@torch.no_grad()
def voter(**flags):
    """In Guess it names the secret that its history shows most often, and the lowest in a tie.

    Its z counts the sightings of each secret, and its classifier votes as it does.
    """
    shape = {"pre_hidden_dims": [], "latent_dim": SECRETS, "hidden_dims": [SECRETS]}
    plain = {"deterministic_latent": True, "agg_func": "sum", "act_func": "relu", "history_size": 4}
    trained = untrained("Guess", **LATENT | shape | plain | flags)
    trained.classifier = Classifier(SECRETS, [SECRETS])
    policy, eye, ties = trained.policy, torch.eye(SECRETS), -torch.arange(SECRETS) / 10
    for weight in policy.parameters():
        weight.zero_()
    next(policy.encoder.post.parameters())[0, 1 : 1 + SECRETS] = eye
    next(w for name, w in policy.actor.named_parameters() if "latent_weight" in name)[0] = eye
    for head in (policy.actor.heads["action"], trained.classifier.head):
        head.weight[0], head.bias[0, 0] = 1000 * eye, 1000 * ties
    return trained


def saved(trained, folder):
    (folder / "checkpoints").mkdir(parents=True)
    (folder / "checkpoints" / "latest.pt").write_bytes(checkpoint.serialise(trained.state_dict()))
    return str(folder)


def score(trained, task=None, **settings):
    quick = {"repeats": 2, "references": False}
    return online_test(trained, OnlineSettings.read(quick | settings), task)


def means(estimates):
    return [each.mean for each in estimates]
