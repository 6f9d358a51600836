"""What the topics share: figures, timing, data and daemons."""

from benchmarks.kit.bench import Bench
from benchmarks.kit.figures import Figure
from benchmarks.kit.timing import best_time, timed

__all__ = ["Bench", "Figure", "best_time", "timed"]
