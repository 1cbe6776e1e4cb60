"""Similarity scores that ignore position, size and rotation, after Kitts, Cooke and Sekuler."""
