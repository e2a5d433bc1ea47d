"""GSCU (Fu et al. 2022): greedy when sure, conservative when uncertain.

A VAE gives each training peer a Gaussian over an embedding e, and the greedy policy is π(a | o, e).
In play a Gaussian over e is fitted to the evidence, and for each episode EXP3 picks the greedy
policy at its mean, or the conservative one, which is the same actor told nothing of the peer.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from environment import EnvSpec, UserError
from environment.common.settings import Positive, PositiveDuration, Share, Weight, steps_of
from learning.model.belief.base import Belief, Stage, State
from learning.model.belief.peer_model import CODE_SIZE, make_peer_model
from learning.model.belief.settings import BeliefSettings
from learning.model.distributions import gaussian_kl
from learning.model.encoder.latents import LatentSettings
from learning.settings import CheckedSettings, Config, RunSettings
from learning.storage.batch import Batch

FIT_INTERVAL, FIT_STEPS = 10, 50
TABLE_GAIN = 8.0
"""Embeddings move this much faster than weights, to reach the prior's scale within their stage."""
GREEDY_SHARE = 0.75
"""Of the episodes after the embedding stage. The others go on training the conservative policy."""


class GSCUSettings(CheckedSettings):
    """GSCU (--belief gscu)"""

    gscu_embedding_steps: PositiveDuration = "30%"
    """The steps, or share of the run, in which the conservative policy plays alone and the peers'
    embeddings are learned. Then they are frozen, and the greedy policy learns too."""
    gscu_kl_coef: Weight = 0.01
    """The weight of the embeddings' KL from N(0, I) rises to this, in four cycles."""
    gscu_fit_lr: Positive = 0.005
    """Adam's rate in the 50 steps that refit the embedding after every 10 steps of play."""
    gscu_min_std: Positive = 0.5
    """The last fit is the next one's prior, with at least this standard deviation."""
    gscu_exploration: Share = 0.3
    """EXP3's γ: its rate, and the share of episodes whose policy is drawn uniformly."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        total = config[RunSettings].num_env_steps
        others = self.gscu_embedding_steps, config[BeliefSettings].belief_model_steps
        if config[BeliefSettings].belief != "gscu":
            self.needs("--belief gscu")
        elif sum(steps_of(stage, total) for stage in others) >= total:
            raise UserError(
                "--gscu-embedding-steps and --belief-model-steps take all of --num-env-steps, so "
                "the greedy policy would never be trained."
            )


class GSCU(Belief):
    """z is (e, 1) for the greedy policy, and zeros for the conservative one."""

    return_range: Tensor
    """The lowest and the highest return of a training episode, which EXP3 scales to 0 and 1."""

    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        self.settings, self._dim = config[GSCUSettings], config[LatentSettings].latent_dim
        self.size, self.embedding_steps = self._dim + 1, self.settings.gscu_embedding_steps
        self.model_steps = config[BeliefSettings].belief_model_steps
        self.model = make_peer_model(config, spec)
        self.reads = self.model.reads | {"reward"}
        means = 0.1 * torch.randn(spec.pool_size, self._dim)
        self.table = nn.Parameter(torch.cat([means, torch.full_like(means, -2)], 1) / TABLE_GAIN)
        width = config[BeliefSettings].belief_width
        self.decode = nn.Sequential(
            nn.Linear(self._dim, width), nn.Tanh(), nn.Linear(width, CODE_SIZE)
        )
        self.register_buffer("return_range", torch.tensor([math.inf, -math.inf]))

    def start(self, rows: int, device: torch.device) -> State:
        shapes = {
            "mean": (self._dim,),
            "log_std": (self._dim,),
            "evidence": (FIT_INTERVAL, self.model.feature_size),
            "steps": (),
            "log_weights": (2,),
        }
        state = {name: torch.zeros(rows, *shape, device=device) for name, shape in shapes.items()}
        return state | self._new_episodes(rows, device)

    def restart(self, state: State) -> State:
        # Rows keep the beat of their fits, so that one batched fit serves them all. Evidence of
        # zeros is equally likely under every embedding.
        return super().restart(state) | {"steps": state["steps"]}

    def embeddings(self) -> tuple[Tensor, Tensor]:
        """The training peers' Gaussians: means and log stds, each [pool size, embedding]."""
        means, log_stds = (TABLE_GAIN * self.table).chunk(2, 1)
        return means, log_stds

    def inputs(self, state: State, peer_id: Tensor, stage: Stage | None) -> dict[str, Tensor]:
        if stage is None:
            embedding, is_greedy = state["mean"], self._choice(state)[0]
        elif stage is Stage.MODEL:
            embedding, is_greedy = state["noise"], state["draw"] < GREEDY_SHARE
        else:
            means, log_stds = self.embeddings()
            embedding = means[peer_id] + log_stds[peer_id].exp() * state["noise"]
            is_greedy = state["draw"] < (0 if stage is Stage.EMBEDDING else GREEDY_SHARE)
        return {"belief": functional.pad(embedding, (0, 1), value=1) * is_greedy[:, None]}

    def update(self, state: State, step: Batch, stage: Stage | None) -> State:
        state = state | {"return": state["return"] + step["reward"]}
        if stage is not None:
            return state
        evidence = torch.cat([state["evidence"][:, 1:], self.model.features(step)[:, None]], 1)
        steps = (state["steps"] + 1) % FIT_INTERVAL
        state |= {"evidence": evidence, "steps": steps}
        if len(due := (steps == 0).nonzero()[:, 0]):
            fitted = self.fit(evidence[due], state["mean"][due], state["log_std"][due])
            for name, new in zip(("mean", "log_std"), fitted, strict=True):
                state[name] = state[name].index_copy(0, due, new)
        return state

    def end_episodes(self, state: State, stage: Stage | None) -> State:
        returns, (low, high) = state["return"], self.return_range
        new = self._new_episodes(len(returns), returns.device)
        if stage is not None:
            bounds = torch.minimum(low, returns.min()), torch.maximum(high, returns.max())
            self.return_range.copy_(torch.stack(bounds))
            return state | new
        # Before training has seen two different returns there is no scale, and nothing to learn.
        scaled = torch.where(high > low, (returns - low) / (high - low), 0).clamp(0, 1)
        is_greedy, probabilities = self._choice(state)
        gain = functional.one_hot(is_greedy.long(), 2) * scaled[:, None] / probabilities
        new["log_weights"] = state["log_weights"] + self.settings.gscu_exploration * gain / 2
        return state | new

    def fit_loss(
        self, evidence: Tensor, mean: Tensor, log_std: Tensor, prior: tuple[Tensor, Tensor]
    ) -> Tensor:
        """[rows]: the expected negative log-likelihood of [rows, steps, features] evidence, plus
        the KL from the prior. Gaussians are means and log stds, each [rows, embedding]."""
        # Two points on each axis have the Gaussian's mean and covariance, with no sampling noise.
        axes = math.sqrt(self._dim) * torch.eye(self._dim, device=mean.device)
        points = mean[:, None] + log_std.exp()[:, None] * torch.cat([axes, -axes])
        log_likelihood = self.model.log_likelihood(evidence, self.decode(points)).sum(1).mean(1)
        return gaussian_kl(mean, 2 * log_std, prior[0], 2 * prior[1]) - log_likelihood

    @torch.inference_mode(False)
    @torch.enable_grad()
    def fit(self, evidence: Tensor, mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
        """The next Gaussian, by Adam from the last. No row's result depends on another's."""
        # Copies, since autograd cannot use what was made in inference mode.
        evidence = evidence.clone()
        prior = mean.clone(), log_std.clone().clamp_min(math.log(self.settings.gscu_min_std))
        fitted = torch.stack(prior).requires_grad_()
        # torch.optim would import the compiler, which takes longer than a whole period's fits.
        first, second = torch.zeros_like(fitted), torch.zeros_like(fitted)
        for step in range(1, FIT_STEPS + 1):
            loss = self.fit_loss(evidence, fitted[0], fitted[1], prior).sum()
            (gradient,) = torch.autograd.grad(loss, fitted)
            first.lerp_(gradient, 0.1)
            second.lerp_(gradient.square(), 0.001)
            scale = (second / (1 - 0.999**step)).sqrt() + 1e-8
            fitted.data.addcdiv_(first, scale, value=-self.settings.gscu_fit_lr / (1 - 0.9**step))
        return fitted[0].detach(), fitted[1].detach()

    def _choice(self, state: State) -> tuple[Tensor, Tensor]:
        """Whether each row's episode is greedy, and EXP3's [rows, (conservative, greedy)] odds."""
        exploration = self.settings.gscu_exploration
        probabilities = (1 - exploration) * state["log_weights"].softmax(1) + exploration / 2
        return state["draw"] < probabilities[:, 1], probabilities

    def _new_episodes(self, rows: int, device: torch.device) -> State:
        """An episode's `draw` picks its policy and, in training, its `noise` the embedding."""
        return {
            "return": torch.zeros(rows, device=device),
            "draw": torch.rand(rows, device=device),
            "noise": torch.randn(rows, self._dim, device=device),
        }
