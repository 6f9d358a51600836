"""The thesis's Table 3.1, with a formula, a terminal escape and a comma among the names in its last block."""

FORMULA, ESCAPE, COMMA = "=cmd()", "x\x1b[2J\n", "y,z"
BASKETS = [*map(list, ["abcde", "abcd", "abd", "acd", "abc"]), ["a", "c", "d", FORMULA, ESCAPE, COMMA]]
SETTINGS = {"window": {"block_size": 2, "blocks": 3}}
