"""What users call: each function checks its input, runs an algorithm, and returns a result."""
