"""The aligner for CPUs."""
