"""The checkpoint format, its migrations, and the lock that makes writing safe."""
