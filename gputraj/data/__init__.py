"""Trajectories, recordings, units, groups and curves: the values that the features work on."""
