"""Random transactions in the shapes that send the search down different paths."""


def dense(rng):
    shares = {name: rng.choice([0.2, 0.5, 0.8, 0.95, 1]) for name in "abcdefghi"[: rng.randint(1, 9)]}
    return [
        [name for name, share in shares.items() if rng.random() < share] for _ in range(rng.randint(1, 60))
    ]


def repetitive(rng):
    """Equal rows, which are merged and weighted."""
    rows = dense(rng)
    return [rng.choice(rows) for _ in range(700)]


def slow(rng):
    """States that hold for long, which leave whole words of a bitmap empty."""
    rows, state = [], set()
    for t in range(900):
        if rng.random() < 0.1:
            state ^= {rng.choice("abcdefg")}
        rows.append([*state, f"once{t}"] if rng.random() < 0.7 else [*state])
    return rows


def sparse(rng):
    """Many items, few together, which are searched as rows."""
    patterns = [[f"i{rng.randrange(400)}" for _ in range(rng.randint(1, 4))] for _ in range(150)]
    hubs = ["hub0", "hub1", "hub2"]
    return [
        [*rng.choice(patterns), f"i{rng.randrange(400)}", *(hub for hub in hubs if rng.random() < 0.4)]
        for _ in range(500)
    ] + [[*patterns[0], *hubs]] * 5


def rare_hubs(rng):
    """Items rarer than their many companions, whose own projections are therefore rows too."""
    common = [f"i{number}" for number in range(150)]
    rows = [[rng.choice(["hub0", "hub1"]), *rng.sample(common, 3)] for _ in range(400)]
    return rows + [[name] for name in common] * 220


SHAPES = [dense, repetitive, slow, sparse, rare_hubs]
