# The paper's settings. The history holds the peer's actions.
extends: ../parts/paper.yaml
num_env_steps: 5M
num_processes: 80
lr: 2e-4
entropy_coef: 5e-4
num_epochs: 15
num_mini_batch: 12
max_grad_norm: 2
pre_hidden_dims: [64, 64]
post_hidden_dims: [64]
latent_dim: 64
train_pool_size: 40
eval_pool_size: 10
history_size: 100
history_full_size: 100
eval_episodes: 100
policy_cls_reward_coef: 0.1
policy_cls_reward_mode: full
policy_cls_warmup_steps: 10k
policy_cls_reward_decay_steps: 4M
