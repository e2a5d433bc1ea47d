# What every method shares on Hanabi: the budget, the networks and the training aids.
num_env_steps: 5M
num_processes: 294
num_steps: 128
num_epochs: 1
num_mini_batch: 16
lr: 3e-3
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
advice_decay_steps: 4M
hidden_dims: [128, 128]
act_func: relu
history_size: 10
own_hint: true
peer_labels: kind
pre_hidden_dims: [64, 32]
latent_dim: 32
eval_interval: 2M
validation_repeats: 8
