"""Random feeds for property tests."""

from hypothesis import strategies as st

from tests.support.feeds import Script

_PEOPLE = st.sampled_from([None, "ana", "ben", "cai", "dee"])


@st.composite
def feeds(draw):
    """A day's scored posts in any order, with replies, inboxes, threats, distress, edits and unread posts."""
    script = Script()
    for _ in range(draw(st.integers(1, 30))):
        earlier = draw(st.none() | st.sampled_from(script.posts)) if script.posts else None
        score = draw(st.sampled_from([None, 0.02, 0.02, 0.5, 0.95, 0.95]))
        fields = {"thread": draw(st.sampled_from([None, "a", "b", "c"])), "target_id": draw(_PEOPLE)}
        author = draw(_PEOPLE)
        if earlier and draw(st.integers(0, 5)) == 0:
            author = earlier.author_id
            fields |= {"id": earlier.id, "edited_at": script.now, "deleted": draw(st.booleans())}
            fields |= {"thread": earlier.thread_id, "parent_id": earlier.parent_id}
        elif earlier:
            fields |= {"parent_id": earlier.id, "thread": fields["thread"] and earlier.thread_id}
        fields["distress"] = draw(st.integers(0, 14)) == 14
        script.say(author, score, threat=score == 0.95 and draw(st.integers(0, 4)) == 0, **fields)
    return draw(st.permutations(script.posts))
