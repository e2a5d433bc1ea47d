# What every method shares on Overcooked: the budget, the networks and the training aids.
num_env_steps: 22M
num_processes: 288
num_steps: 250
num_epochs: 2
num_mini_batch: 36
lr: 2e-3
use_linear_lr_decay: true
lr_decay_steps: 25M
eps: 1e-8
max_grad_norm: 15
use_gae: true
gae_lambda: 0.9
entropy_coef: 0.03
ent_coef_final: 0.015
ent_coef_decay_steps: 22M
disable_clipped_value_loss: true
reward_scale: 0.2
desire_share: 0.6
desire_ramp_steps: 4M
hidden_dims: [128, 128]
act_func: relu
history_size: 5
pre_hidden_dims: [128, 128]
post_hidden_dims: [128]
latent_dim: 64
peer_labels: kind
