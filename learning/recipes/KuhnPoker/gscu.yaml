extends: ../shared/gscu.yaml
latent_dim: 2
# Each validation refits the embedding for every card that the exact value asks about.
eval_interval: 1M
