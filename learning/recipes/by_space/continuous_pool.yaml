extends: [continuous.yaml, ../parts/pool.yaml]
lr: 1e-3
