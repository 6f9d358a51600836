"""From a real broker to answers on the socket."""

import random

from tests import oracle
from tests.harness import ITEMS


def test_the_window_agrees_with_brute_force_as_it_slides_and_after_a_restart(broker, start_gateway):
    gateway = start_gateway(ITEMS, window={"block_size": 10, "blocks": 3, "baseline_blocks": 1})
    generator, rows = random.Random(1), []
    for step in range(12):
        new = [generator.sample("abcdefgh"[step % 3 :], generator.randint(0, 5)) for _ in range(7)]
        broker.publish(("lab/rows", row) for row in new)
        rows += new
        gateway.wait_for(transactions=len(rows))
        window = rows[max(0, len(rows) // 10 - 3) * 10 :]
        reply = gateway.call("mine", min_count=2)
        assert reply["itemsets"] == oracle.mine(oracle.count_all(window), 2)
        assert reply["window"]["transactions"] == len(window)

    tree = gateway.call("tree")
    assert gateway.stop() == 0
    gateway.start()
    assert gateway.call("mine", min_count=2) == reply
    assert gateway.call("tree") == tree
    assert "Traceback" not in gateway.log
