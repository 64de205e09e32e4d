from contextlib import contextmanager

import pytest

from bridge.core import AmbiguousError


@contextmanager
def asks_for(*options, match=None):
    """Expect a refusal of ambiguous input, which these options would resolve."""
    with pytest.raises(AmbiguousError, match=match) as raised:
        yield
    assert set(options) <= set(raised.value.diagnostic.options)
