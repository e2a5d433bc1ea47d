# One policy for each training opponent, paid only for what that opponent wants.
num_env_steps: 16M
num_processes: 576
num_steps: 40
num_epochs: 3
num_mini_batch: 4
hidden_dims: [64, 64]
# With ReLU, half of the policies settle for the rewards on the way and never deliver.
act_func: tanh
value_obj: true
lr: 3e-3
use_linear_lr_decay: true
lr_decay_steps: 22M
use_gae: true
gamma: 0.98
gae_lambda: 0.9
entropy_coef: 0.09
ent_coef_final: 0.02
ent_coef_decay_steps: 16M
reward_scale: 0.3
max_grad_norm: 2
disable_clipped_value_loss: true
