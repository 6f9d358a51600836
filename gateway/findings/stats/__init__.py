"""What the finders share: bitmaps over time, significance tests, and comparison with other days."""
