"""Subscriptions, against paho's matching of topics."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from gateway.service.mqtt.client import without_overlap

TOPICS = ["/".join(levels) for depth in (1, 2, 3, 4) for levels in product("abc", repeat=depth)]
filters = st.builds(
    lambda levels, last: "/".join([*levels, last]),
    st.lists(st.sampled_from("ab+"), max_size=2),
    st.sampled_from("ab+#"),
)


@given(st.lists(filters, min_size=1, max_size=5))
def test_subscriptions_match_each_wanted_topic_exactly_once(wanted):
    subscribed = without_overlap(wanted)
    matches = [
        [sum(topic_matches_sub(f, topic) for f in each) for topic in TOPICS] for each in (wanted, subscribed)
    ]
    assert all(min(asked, 1) <= got <= 1 for asked, got in zip(*matches, strict=True))
    if max(matches[0]) == 1:
        assert subscribed == sorted(wanted)
