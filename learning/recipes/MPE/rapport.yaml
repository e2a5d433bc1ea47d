extends: ../shared/rapport.yaml
# The key point is a signal that this game adds.
visit_reward_coef: 0
