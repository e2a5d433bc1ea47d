# Both seats learn, with one network and no scripted help.
multi_agent: 2
joint_training: true
history_size: 1
num_env_steps: 4M
num_processes: 1024
num_steps: 32
num_epochs: 1
num_mini_batch: 8
hidden_dims: [128, 128]
act_func: relu
lr: 3e-3
use_linear_lr_decay: true
use_gae: true
gamma: 0.95
gae_lambda: 0.8
entropy_coef: 0.03
ent_coef_final: 0.005
ent_coef_decay_steps: 100%
max_grad_norm: 2
disable_clipped_value_loss: true
validation_repeats: 500
