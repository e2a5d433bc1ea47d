extends: time_plain.yaml
eval_repeats: 200
