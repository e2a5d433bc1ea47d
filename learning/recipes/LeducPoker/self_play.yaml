# Both seats learn, with one network. Nothing here makes PPO settle on an equilibrium.
multi_agent: 2
joint_training: true
history_size: 1
num_env_steps: 3M
num_processes: 1024
num_steps: 16
num_epochs: 1
num_mini_batch: 4
hidden_dims: [64, 64]
act_func: relu
lr: 3e-3
use_linear_lr_decay: true
use_gae: true
gamma: 1
reward_scale: 0.25
entropy_coef: 0.2
ent_coef_final: 0.05
ent_coef_decay_steps: 100%
disable_clipped_value_loss: true
