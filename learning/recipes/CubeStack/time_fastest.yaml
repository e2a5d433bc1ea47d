extends: ../parts/arm_fastest.yaml
