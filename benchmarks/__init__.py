"""Speed and long training: run each file from the project folder."""
