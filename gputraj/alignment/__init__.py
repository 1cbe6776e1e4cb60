"""The protocol that every algorithm is written over, and the values that pass through it."""
