"""A policy at play: what it remembers, the acting loop, and agents and peers made from it."""
