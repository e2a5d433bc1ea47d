"""Parts that steer a run between its updates."""
