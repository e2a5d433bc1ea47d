extends: ../parts/arm_punctual.yaml
