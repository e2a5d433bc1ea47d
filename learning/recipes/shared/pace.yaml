# Latent and end to end, with the classification loss and the identification reward.
extends: [base, ../parts/latent.yaml, ../parts/safe_bonus.yaml]
