# What every method shares on Kuhn poker: the budget and the networks.
num_env_steps: 12M
num_processes: 400
num_steps: 250
num_epochs: 2
num_mini_batch: 24
lr: 2e-3
use_linear_lr_decay: true
max_grad_norm: 2
use_gae: true
gae_lambda: 0.3
entropy_coef: 0.04
ent_coef_final: 0.002
ent_coef_decay_steps: 12M
disable_clipped_value_loss: true
hidden_dims: [64, 64]
act_func: relu
history_size: 100
latent_dim: 32
