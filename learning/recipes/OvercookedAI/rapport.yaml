extends: ../shared/rapport.yaml
# One teacher serves every cook.
teacher_steps: 30%
max_teachers: 1
