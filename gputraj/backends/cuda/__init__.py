"""The aligner for CUDA devices. Nothing here touches CUDA until it is called."""
