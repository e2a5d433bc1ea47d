# A policy that reads a belief about its peer. See docs/baselines.md.
joint_training: false
latent_training: true
e2e_obj: true
use_latent_critic: true
# The belief reads each episode's final observation.
normalize_final_obs: true
