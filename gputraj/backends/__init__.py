"""Aligners for one machine: the CPU and a CUDA device."""
