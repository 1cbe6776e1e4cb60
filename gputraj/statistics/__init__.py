"""The spread about a mean, outliers, and trajectories on a shared time base."""
