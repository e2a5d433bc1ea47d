"""Algorithms, and the parts that plug into them."""

from learning.algo import dqn, pace, ppo, random_policy, reward_shapers, soft_imitation, vbpe
from learning.algo.callbacks import critic_warmup, curriculum, matchmaking, milestones
from learning.algo.losses import advice, beliefs, bounds, constraints, evidence, latent, prediction
from learning.algo.makers import brdiv, comedi, fcp, hsp, mep
from learning.algo.parts import OBJECTIVES, Part

__all__ = ["dqn", "ppo", "random_policy", "vbpe"]

# Checkpoints depend on these names, and on this order: of rewards, losses and Adam's parameters.
_BUILT_IN: dict[str, type[Part]] = {
    "desire": reward_shapers.DesireReward,
    "classification": pace.Classification,
    "reward_terms": reward_shapers.RewardTerms,
    "identification": pace.IdentificationReward,
    "visits": reward_shapers.VisitReward,
    "contrastive": latent.Contrastive,
    "peer_prediction": prediction.PeerPrediction,
    "regulariser": latent.Regulariser,
    "advice": advice.Advice,
    "soft_imitation": soft_imitation.SoftImitation,
    "transition": prediction.TransitionPrediction,
    "q_head": prediction.QHead,
    "value_prediction": prediction.ValuePrediction,
    "bounds": bounds.BoundsLoss,
    "constraints": constraints.Constraints,
    "critic_warmup": critic_warmup.CriticWarmup,
    "matchmaking": matchmaking.Matchmaking,
    "curriculum": curriculum.Curriculum,
    "milestones": milestones.Milestones,
    "strangers": matchmaking.Strangers,
    "fcp": fcp.FCP,
    "mep": mep.MEP,
    "brdiv": brdiv.BRDiv,
    "comedi": comedi.CoMeDi,
    "hsp": hsp.HSP,
    "plastic": beliefs.PlasticLoss,
    "meliba": beliefs.MelibaLoss,
    "gscu": beliefs.GSCULoss,
    "evidence": evidence.Evidence,
}
for _name, _part in _BUILT_IN.items():
    OBJECTIVES.register(_name)(_part)
