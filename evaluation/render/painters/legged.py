"""Pictures of the quadruped."""
