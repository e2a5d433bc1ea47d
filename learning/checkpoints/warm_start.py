"""Bringing weights from other runs into a new one."""

import json

import torch
from torch import nn

from environment import EnvSpec, GameSettings, Settings, Task, UserError
from environment.common.output import warn
from environment.common.settings import flag
from learning.algo.pace import Classifier
from learning.algo.pretrained import OPPONENT_ID, BestResponses
from learning.checkpoints.trained import Trained, describe_pool, new_policy, require_same_spaces
from learning.model.costs import CostSettings
from learning.model.encoder.batched import EncoderSettings
from learning.model.encoder.latents import LatentSettings
from learning.model.inputs import InputSettings, TokenSettings
from learning.model.network import NetworkSettings
from learning.model.policy import LatentPolicy
from learning.settings import ModeSettings, RunSettings

_CRITICS: tuple[str, ...] = (
    *("critic.", "cost_critics.", "actor.heads.value.", "actor.heads.q."),
    *("return_moments.", "state_moments."),
)


def load_best_responses(path: str, task: Task) -> BestResponses:
    """From one individual run, or from one for each opponent."""
    numbers = range(task.spec.pool_size if OPPONENT_ID in path else 1)
    paths = [path.replace(OPPONENT_ID, str(number)) for number in numbers]
    runs = [_load(each, task.spec) for each in paths]
    for each, run in zip(paths, runs, strict=True):
        policy, inputs = run.policy, run.config[InputSettings]
        if not run.config[ModeSettings].individual:
            raise UserError(f"{each} holds no best responses: it is not an individual run.")
        if policy.hidden_state_size or set(inputs.changed()) - {"reward_scale"}:
            raise UserError(
                f"{each}: best responses must see the plain observation alone, with no recurrence, "
                "normaliser or --all-has-… flag."
            )
        there = run.config[GameSettings].rules()
        if other := [
            name for name, value in task.settings.rules().items() if there.get(name) != value
        ]:
            raise UserError(f"{each} was trained with another {flag(other[0])} than this run's.")
        if policy.outputs != runs[0].policy.outputs:
            raise UserError(f"{each} was trained by another method than {paths[0]}.")
        _require_same_settings(run.policy, runs[0].policy, each, NetworkSettings, InputSettings)
    pool = [peer_set for run in runs for peer_set in run.pool]
    if pool != describe_pool(task.pools.train):
        raise UserError(f"{path} was trained against another training pool than this run's.")
    with torch.random.fork_rng(devices=[]):
        policy = new_policy(runs[0].config, task.spec)
    weights = [run.policy.state_dict() for run in runs]
    policy.load_state_dict({name: torch.cat([w[name] for w in weights]) for name in weights[0]})
    return BestResponses(policy.requires_grad_(False), pool)


def adopt_critics(policy: LatentPolicy, teachers: BestResponses) -> None:
    """Give a latent policy's per-opponent critics the best responses' weights."""
    source = "--pretrained-policy-dir"
    if not (policy.critic and teachers.policy.critic):
        raise UserError(f"{source} has no separate critics to adopt: add --use-latent-critic.")
    _require_same_settings(
        teachers.policy, policy, source, NetworkSettings, InputSettings, but="tabular_actor"
    )
    weights = teachers.policy.critic.state_dict()
    policy.critic.load_state_dict({name: weights[name] for name in policy.critic.state_dict()})


def adopt_encoder(policy: LatentPolicy, classifier: Classifier | None, path: str) -> None:
    run = _load(path, policy.spec)
    if not run.policy.reads_history:
        raise UserError(f"{path} has no history encoder.")
    _require_same_settings(run.policy, policy, path, EncoderSettings, TokenSettings, LatentSettings)
    _require_same_settings(run.policy, policy, path, NetworkSettings, only="act_func")
    for name in ("normalize_obs", "obs_clip"):
        _require_same_settings(run.policy, policy, path, InputSettings, only=name)
    if mismatch := _other_evidence(run.policy, policy, path):
        raise UserError(f"{mismatch}, so its encoder does not fit.")
    for part in ("encoder", "latent", "obs_moments", "reward_moments"):
        if own := getattr(policy, part):
            _copy_weights(own, getattr(run.policy, part), path)
    _adopt_classifier(classifier, policy, run)


def adopt_policy(policy: LatentPolicy, classifier: Classifier | None, path: str) -> None:
    """Cost critics are taken only where both runs have the same costs."""
    run = Trained.load(path)
    run = (run.whole or run) if policy.spec.learning_seats else run
    require_same_spaces(run.policy.spec, policy.spec, path)
    _require_same_settings(run.policy, policy, path, NetworkSettings, only="act_func")
    fresh = _CRITICS if policy.config[RunSettings].reset_critic else ()
    if not fresh:
        _require_same_settings(run.policy, policy, path, NetworkSettings, only="critic_act_func")
    if run.config[CostSettings].costs != policy.config[CostSettings].costs:
        fresh += ("cost_critics.",)
    if mismatch := _other_evidence(run.policy, policy, path):
        warn(f"{mismatch}, so the encoder starts afresh.")
        fresh += ("encoder.",)
    try:
        _copy_weights(policy, run.policy, path, fresh)
    except UserError as error:
        raise UserError(f"{error}{_differences(run.policy, policy)}") from None
    _adopt_classifier(classifier, policy, run)


def _other_evidence(saved: LatentPolicy, own: LatentPolicy, path: str) -> str | None:
    there, here = saved.spec.pool_size, own.spec.pool_size
    if there != here and all(each.config[EncoderSettings].sums_evidence for each in (saved, own)):
        return f"{path} sums evidence over {there} training peer sets, and this run has {here}"
    return None


def _differences(saved: LatentPolicy, own: LatentPolicy) -> str:
    """For a checkpoint that has left its config.yaml behind."""
    groups = (NetworkSettings, InputSettings, TokenSettings, EncoderSettings, LatentSettings)
    there, here = saved.config.to_dict(), own.config.to_dict()
    names = [name for group in groups for name in group.model_fields if there[name] != here[name]]
    listed = ", ".join(f"{name}: {json.dumps(there[name])}" for name in names)
    return f" It differs in {listed}." if names else ""


def _load(path: str, spec: EnvSpec) -> Trained:
    run = Trained.load(path)
    require_same_spaces(run.policy.spec, spec, path)
    return run


def _adopt_classifier(classifier: Classifier | None, policy: LatentPolicy, run: Trained) -> None:
    if classifier and run.classifier and run.policy.spec.label_names == policy.spec.label_names:
        classifier.load_state_dict(run.classifier.state_dict())


def _copy_weights(
    target: nn.Module, source: nn.Module, path: str, fresh: tuple[str, ...] = ()
) -> None:
    """Weights whose names start with one of `fresh` stay as they are."""
    wanted = target.state_dict()
    saved = {
        name: value for name, value in source.state_dict().items() if not name.startswith(fresh)
    }
    saved |= {name: value for name, value in wanted.items() if name.startswith(fresh)}
    for name in sorted({*wanted, *saved}):
        there, here = (tuple(w[name].shape) if name in w else "absent" for w in (saved, wanted))
        if there != here:
            raise UserError(
                f"{path} has other networks than this run: {name} is {there} there and {here} "
                "here. Its config.yaml, as --recipe, gives the same ones."
            )
    target.load_state_dict(saved)


def _require_same_settings(
    saved: LatentPolicy,
    own: LatentPolicy,
    path: str,
    *groups: type[Settings],
    only: str = "",
    but: str = "",
) -> None:
    for group in groups:
        ignored = (but, "weight_init")  # How weights began does not matter once they are copied.
        for name in [only] if only else (n for n in group.model_fields if n not in ignored):
            there, here = getattr(saved.config[group], name), getattr(own.config[group], name)
            if there != here:
                raise UserError(f"{path} was trained with {flag(name)} {there}, not {here}.")
