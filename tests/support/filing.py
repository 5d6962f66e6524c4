"""What stands of some posts once their versions are joined."""

from detectors.incidents.filing import ThreadIndex
from tests.support.feeds import START, verdict
from upstander.core.post import with_verdict


def filed(posts, score_of):
    """The posts by their ids. `score_of` gives a text's score."""
    standing = {}
    index = ThreadIndex(standing)
    index.add([with_verdict(post, verdict(score_of(post.text)), START) for post in posts])
    assert not index.refused
    return standing
