"""`LatentPolicy` and its parts."""
