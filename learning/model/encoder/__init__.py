"""The history encoder: from the tokens of a period so far to the latent z.

`definition` says what is computed, in ten lines. `batched` gives the same for every step of whole
periods at once, for learning, and `incremental` keeps it up to date step by step, for acting.
"""
