# What every method shares on Kuhn poker: the budget, the networks and the training aids.
num_env_steps: 3M
num_processes: 200
num_steps: 130
num_epochs: 1
num_mini_batch: 16
lr: 6e-3
use_linear_lr_decay: true
max_grad_norm: 2
use_gae: true
gamma: 0.9
gae_lambda: 0.3
entropy_coef: 0.3
ent_coef_final: 0.01
ent_coef_decay_steps: 3M
disable_clipped_value_loss: true
# With the luck of the cards taken out, a choice is paid what it is worth against this peer.
reward_terms: luck
reward_weights: -1
hidden_dims: [64, 32]
act_func: relu
history_size: 100
# Peers differ only in how often rare hands occur. Uncentred tokens drown that in their mean.
normalize_obs: true
pre_hidden_dims: [32, 32]
act_after_agg: true
# A mean does not say how many hands it rests on.
has_meta_time_step: true
latent_dim: 32
