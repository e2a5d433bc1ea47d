extends: ../shared/no_history.yaml
# What a tower shows is of no use once it is left.
visit_reward_coef: 0
