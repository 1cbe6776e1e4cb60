"""From a recording to clean cycles."""
