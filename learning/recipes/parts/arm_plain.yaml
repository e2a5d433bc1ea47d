# The scripted controller advises from the first step, and PPO takes over as the advice fades.
extends: [../shared/time_plain.yaml, arm.yaml]
advice_coef: 1
lr: 1e-3
# Imitation moves the policy further in an update than PPO alone may.
rollback_kl: null
# The controller solves the task itself, so no easier levels are needed.
curriculum: false
gamma: 0.99
