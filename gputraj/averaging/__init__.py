"""Mean curves: in batches, in sweeps and online."""
