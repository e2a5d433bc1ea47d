"""Beliefs about the peer that are updated step by step: PLASTIC, MeLIBA and GSCU.

`base` is their interface, and `peer_model` gives PLASTIC and GSCU their likelihoods. Their losses
are in `algo/losses/beliefs.py`, and docs/baselines.md has the equations.
"""
