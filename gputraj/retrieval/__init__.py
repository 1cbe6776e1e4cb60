"""Distances, paths and nearest neighbours."""
