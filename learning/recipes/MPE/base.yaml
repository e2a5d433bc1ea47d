# What every method shares on predator-prey: the budget and the networks.
num_env_steps: 8M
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
ent_coef_decay_steps: 8M
disable_clipped_value_loss: true
hidden_dims: [64, 64]
act_func: relu
history_size: 5
latent_dim: 32
