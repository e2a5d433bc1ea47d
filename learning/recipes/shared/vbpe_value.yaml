# `vbpe`, learning to reach the best responses' values in place of copying their actions.
extends: vbpe
recon_obj: false
value_obj: true
value_norm: 1
kl_coef: 0.0001
entropy_coef: 0.01
