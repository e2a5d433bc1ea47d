extends: ../shared/rapport.yaml
# One teacher serves every forager.
teacher_steps: 10%
max_teachers: 1
