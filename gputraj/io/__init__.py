"""Reading recordings, and storing archives, checkpoints and results."""
