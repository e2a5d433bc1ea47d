# A latent policy trained end to end, on a history of the ego's own observations and actions.
joint_training: false
latent_training: true
e2e_obj: true
deterministic_latent: true
use_latent_critic: true
use_meta_episode: true
self_obs_mode: true
self_action_mode: true
