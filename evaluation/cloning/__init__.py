"""Behaviour cloning: a source gives `RecordedGame`s, and `fit_clone` makes a peer of them."""
