"""What is kept of a run, and the ways back from it: loading, resuming and warm starts."""
