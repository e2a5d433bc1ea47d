"""A quadruped in MuJoCo that travels along +x."""
