# Latent, and trained to predict transitions, with no identification of the peer.
extends: [base, ../parts/latent.yaml]
has_rew_done: true
auxiliary_transition_pred_coef: 1.0
