# A latent actor that learns to act as the best responses in --pretrained-policy-dir do.
extends: base
joint_training: false
latent_training: true
recon_obj: true
self_obs_mode: true
self_action_mode: true
kl_coef: 0.001
entropy_coef: 0
ent_coef_decay_steps: none
