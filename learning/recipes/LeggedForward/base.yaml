# Small networks and a short budget, on the task's plain reward.
joint_training: true
num_env_steps: 2M
num_processes: 64
num_steps: 64
num_epochs: 4
num_mini_batch: 8
hidden_dims: [128, 128]
act_func: elu
lr: 1e-3
use_linear_lr_decay: true
max_grad_norm: 1
clip_each_network: true
use_gae: true
entropy_coef: 0
log_std_init: -0.5
disable_clipped_value_loss: true
normalize_obs: true
normalize_reward: true
# An episode has up to 3,200 steps, so scores are dear.
eval_interval: 500k
validation_repeats: 8
eval_repeats: 50
