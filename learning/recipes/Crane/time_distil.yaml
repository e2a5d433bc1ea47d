extends: [../shared/time_distil.yaml, ../parts/crane.yaml]
lr: 3e-3
