"""What every other package uses: checks, progress, resuming, threads and compiled helpers."""
