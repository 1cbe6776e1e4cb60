"""Elastic alignment, with a trajectory in each lane. kernels/elastic.cu does the same operations in the same order."""
