# What every method shares on classic Overcooked.
num_env_steps: 5M
# Each update encodes every kitchen's whole history again, so few kitchens play for long.
num_processes: 48
num_steps: 200
num_epochs: 2
num_mini_batch: 8
hidden_dims: [64, 64]
act_func: tanh
lr: 3e-3
use_linear_lr_decay: true
use_gae: true
gamma: 0.98
gae_lambda: 0.9
entropy_coef: 0.05
ent_coef_final: 0.005
ent_coef_decay_steps: 100%
# Most of the grid never changes, and what does is rare.
normalize_obs: true
reward_scale: 0.1
max_grad_norm: 2
disable_clipped_value_loss: true
history_size: 2
both_seats: true
# The makers' shaping, which fades out. Scores never include it.
reward_terms: shaping
reward_weights: 1
reward_weights_final: 0
