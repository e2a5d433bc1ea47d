extends: image.yaml
history_size: 5
