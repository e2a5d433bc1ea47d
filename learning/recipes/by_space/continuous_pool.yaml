extends: [continuous.yaml, ../parts/pool.yaml]
lr: 2e-3
# One spread for all states cannot be wide while finding out and narrow afterwards.
action_dist: state_gaussian
