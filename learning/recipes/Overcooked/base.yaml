# What every method shares on Overcooked: the budget, the networks and the training aids.
num_env_steps: 5M
num_processes: 180
num_steps: 200
num_epochs: 2
num_mini_batch: 32
lr: 3e-3
use_linear_lr_decay: true
eps: 1e-8
max_grad_norm: 2
use_gae: true
gamma: 0.98
gae_lambda: 0.9
entropy_coef: 0.04
ent_coef_final: 0.01
ent_coef_decay_steps: 5M
disable_clipped_value_loss: true
reward_scale: 0.15
desire_share: 0.5
# Reward alone teaches one dish at a time, and the agent then stays with the first.
advice_coef: 0.5
advice_decay_steps: 3M
hidden_dims: [128, 128]
act_func: elu
history_size: 5
# The first episode calls for other moves than the rest.
all_has_all_time_steps: true
normalize_obs: true
# What a look shows is rare, and so lies far from the mean.
obs_clip: 30
# One look is lost in a mean.
agg_func: max
pre_hidden_dims: [64, 32]
post_hidden_dims: [64]
latent_dim: 32
peer_labels: kind
