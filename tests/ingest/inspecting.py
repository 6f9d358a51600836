"""Ways to look into a feed, and payloads to fuzz it with."""

from hypothesis import strategies as st

from tests.ingest.feeding import Feed


def info(feed, name):
    return feed.pipeline.policy.registry.get(name).meaning.info


def faults(feed):
    return [reason for reason in feed.reasons("rejected").values() if "fault" in reason]


def restarted(feed, **sections):
    later = Feed(**sections)
    later.now = feed.now
    later.pipeline.restore({key: value for key, value in feed.pipeline.changed_state().items() if value})
    return later


def json_values(words):
    """Any JSON, whose texts and keys are mostly these."""
    texts = st.sampled_from(words) | st.text(max_size=3)
    return st.recursive(
        st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | texts,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=4),
        max_leaves=6,
    )
