# PACE against the scripted players beside this file. Run it from the project's folder.
extends: pace
env_name: pettingzoo:pettingzoo.classic.rps_v2
pool_file: pool.yaml
peer_labels: kind
history_size: 3
has_rew_done: true
policy_cls_reward_coef: 0
gamma: 0.5
num_env_steps: 200k
num_processes: 48
num_steps: 45
lr: 3e-3
act_func: relu
eval_interval: 50k
validation_repeats: 4
threads: 1
