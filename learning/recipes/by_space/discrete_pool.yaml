extends: [discrete.yaml, ../parts/pool.yaml]
entropy_coef: 0.03
ent_coef_final: 0.003
ent_coef_decay_steps: 100%
