"""The elastic mean: learn a template from a sample, warp every trajectory onto it, and give each one vote."""
