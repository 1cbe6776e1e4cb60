"""Finding the places in long recordings where an example occurs."""
