# What every method shares on Hanabi: the budget, the networks and the training aids.
num_env_steps: 20M
num_processes: 294
num_steps: 128
num_epochs: 1
num_mini_batch: 32
lr: 2e-3
use_linear_lr_decay: true
max_grad_norm: 2
use_gae: true
gamma: 0.95
gae_lambda: 0.8
entropy_coef: 0.02
ent_coef_final: 0.002
ent_coef_decay_steps: 100%
disable_clipped_value_loss: true
reward_scale: 0.5
# The partner's own convention, played in the ego's place.
advice_coef: 0.5
advice_decay_steps: 8M
# As in self-play, the last life only slowly comes to take the score with it.
reward_terms: forfeit
reward_weights: 1
reward_weights_final: 0
reward_weight_steps: 10M
hidden_dims: [128, 128]
act_func: elu
share_actor_critic: true
normalize_obs: true
normalize_final_obs: true
obs_clip: 5
history_size: 10
own_hint: true
peer_labels: kind
pre_hidden_dims: [64, 32]
agg_func: mean_max
latent_dim: 32
eval_interval: 4M
validation_repeats: 4
