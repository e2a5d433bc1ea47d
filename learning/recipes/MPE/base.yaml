# What every method shares on predator-prey: the budget, the networks and the training aids.
num_env_steps: 6M
num_processes: 160
num_steps: 250
num_epochs: 2
num_mini_batch: 40
lr: 3e-3
use_linear_lr_decay: true
max_grad_norm: 2
use_gae: true
gamma: 0.97
gae_lambda: 0.9
entropy_coef: 0.02
ent_coef_final: 0.002
ent_coef_decay_steps: 6M
disable_clipped_value_loss: true
hidden_dims: [64, 64]
act_func: relu
history_size: 5
normalize_obs: true
# A tower is almost never reached by chance, so the first visit of a period is paid.
visit_reward_coef: 3
visit_reward_type: interaction
# One look from a tower is lost in a mean, and a deeper encoder memorises the 16 training sets.
agg_func: max
pre_hidden_dims: [48]
post_hidden_dims: []
latent_dim: 16
