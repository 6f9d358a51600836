import random

import pytest

from gateway.client.pages import unpacked
from tests.windows import ask, window_of


@pytest.mark.parametrize("names", [12, 400], ids=["one byte an item", "two bytes an item"])
def test_packed_itemsets_read_like_the_plain_list(names):
    chance = random.Random(names)
    window = window_of([[f"i{n}" for n in chance.sample(range(names), 4)] for _ in range(300)])
    plain = ask(window, "mine", min_count=1, limit=10**6)["itemsets"]
    packed = unpacked(ask(window, "mine", min_count=1, limit=10**6, packed=True))["itemsets"]
    assert not isinstance(packed, list)
    assert len(packed) == len(plain) > 300
    assert list(packed) == plain
    assert [packed[0], packed[77], packed[-1]] == [plain[0], plain[77], plain[-1]]
    assert packed[-5:3:-7] == plain[-5:3:-7]
    with pytest.raises(IndexError):
        packed[len(plain)]


def test_nothing_found_is_an_empty_sequence():
    assert list(unpacked(ask(window_of([["a"]]), "mine", min_count=2, packed=True))["itemsets"]) == []
