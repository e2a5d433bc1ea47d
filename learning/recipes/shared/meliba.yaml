# A recurrent VAE that predicts the peer's later actions, and a policy that reads its posterior.
extends: [base, ../parts/belief.yaml]
belief: meliba
use_meta_episode: true
latent_dim: 8
