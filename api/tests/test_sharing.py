from hypothesis import given, settings
from hypothesis import strategies as st

from penstock.config.sharing import differing_slices

LISTS = st.lists(st.integers(0, 2), max_size=8)


@settings(derandomize=True, database=None, deadline=None)
@given(LISTS, LISTS)
def test_the_slices_are_all_that_differs_and_no_more(old, new):
    gone, come = differing_slices(old, new)
    assert old[: gone.start] + new[come] + old[gone.stop :] == new
    if old[gone] and new[come]:
        assert old[gone][0] != new[come][0]
        assert old[gone][-1] != new[come][-1]
