# Both seats learn, with one network and no scripted help.
multi_agent: 2
joint_training: true
history_size: 1
num_env_steps: 32M
num_processes: 1024
num_steps: 32
num_epochs: 1
num_mini_batch: 8
hidden_dims: [128, 128]
act_func: relu
share_actor_critic: true
normalize_obs: true
obs_clip: 5
lr: 3e-3
use_linear_lr_decay: true
use_gae: true
gamma: 0.95
gae_lambda: 0.8
entropy_coef: 0.025
ent_coef_final: 0.001
ent_coef_decay_steps: 100%
max_grad_norm: 2
disable_clipped_value_loss: true
# The last life only slowly comes to take the score with it. Otherwise play settles at 6 of 10, and
# never dares a 4.
reward_terms: forfeit
reward_weights: 1
reward_weights_final: 0
reward_weight_steps: 16M
eval_interval: 5M
validation_repeats: 1000
