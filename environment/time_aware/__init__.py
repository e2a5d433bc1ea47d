"""Time awareness, for any task that reports success and instability."""
