"""A gantry crane in MuJoCo that carries a swinging payload to a goal."""
