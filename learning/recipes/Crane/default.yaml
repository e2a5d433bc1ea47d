extends: time_plain.yaml
eval_repeats: 1000
