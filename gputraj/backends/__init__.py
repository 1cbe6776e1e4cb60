"""The choice of hardware, and the aligners for a CPU, a CUDA device and chunked data."""
