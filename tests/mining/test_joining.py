import random

import numpy as np

from gateway.cli.output.itemsets import Lines, join_lines, texts_of


def test_lines_are_joined_as_python_would_join_them():
    chance = random.Random(0)
    words, openings, closings = ([chance.randbytes(size) for size in range(140)] for _ in range(3))
    rows = [(chance.randrange(140), chance.sample(range(140), chance.randint(1, 6))) for _ in range(500)]
    lines = Lines(
        frames=np.array([frame for frame, _ in rows], np.int32),
        sizes=np.array([len(row) for _, row in rows], np.int32),
        words=np.array([word for _, row in rows for word in row], np.int32),
    )
    with_joints = texts_of([word + b", " for word in words])
    assert join_lines(lines, texts_of(openings), with_joints, 2, texts_of(closings)).tobytes() == b"".join(
        openings[frame] + b", ".join(words[word] for word in row) + closings[frame] for frame, row in rows
    )
