# The paper's settings.
extends: ../parts/paper.yaml
num_env_steps: 15M
num_processes: 64
lr: 1e-3
entropy_coef: 0.03
num_epochs: 4
num_mini_batch: 16
max_grad_norm: 15
pre_hidden_dims: [128, 128]
post_hidden_dims: [128]
latent_dim: 128
train_pool_size: 16
eval_pool_size: 24
history_size: 5
history_full_size: 5
eval_episodes: 5
policy_cls_reward_coef: 0.1
policy_cls_reward_mode: full
policy_cls_warmup_steps: 500k
policy_cls_reward_decay_steps: 15M
self_action_mode: true
