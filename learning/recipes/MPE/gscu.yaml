extends: ../shared/gscu.yaml
# Its policies are told the peer in training, so a tower has nothing to show them.
visit_reward_coef: 0
