extends: pace
policy_cls_reward_coef: 0
num_env_steps: 12M
lr: 3e-3
ent_coef_decay_steps: 100%
# What a hand shows of the opponent pays over all the later hands.
gamma: 0.997
