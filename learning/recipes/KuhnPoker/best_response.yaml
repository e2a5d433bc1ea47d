# A table for each training opponent, with the Q head that VBPE's value objective needs.
num_env_steps: 4M
num_processes: 2000
num_steps: 25
num_epochs: 2
num_mini_batch: 2
tabular_actor: true
tabular_critic: true
value_obj: true
lr: 0.08
critic_lr: 0.1
use_linear_lr_decay: true
gamma: 1
max_grad_norm: 10
entropy_coef: 0.1
ent_coef_decay_steps: 3M
disable_clipped_value_loss: true
