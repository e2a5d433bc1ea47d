extends: ../parts/pace.yaml
