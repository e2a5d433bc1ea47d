extends: ../shared/gscu.yaml
latent_dim: 2
