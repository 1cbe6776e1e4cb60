"""Mean curves, and the spread about them."""
