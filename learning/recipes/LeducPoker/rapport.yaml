extends: ../shared/rapport.yaml
# The luck of the cards is a signal that this game adds.
reward_terms: []
reward_weights: []
