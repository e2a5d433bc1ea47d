# What the PACE paper (arXiv 2402.02468) uses in all three games.
algo: ppo
num_steps: 1000
use_gae: true
gamma: 0.99
gae_lambda: 0.95
eps: 1e-8
value_loss_coef: 0.5
latent_training: true
e2e_obj: true
deterministic_latent: true
use_latent_critic: true
encoder_base: mlp
agg_func: mean
kl_coef: 0
hidden_dims: [128, 128]
act_func: relu
weight_init: paper
auxiliary_policy_cls_coef: 1.0
policy_cls_reward_type: accuracy
self_obs_mode: true
use_meta_episode: true
