"""The package's names, most of which are imported on first use."""

import pytest

import isof


def test_every_public_name_is_there():
    assert [getattr(isof, name).__name__ for name in isof.__all__] == isof.__all__
    assert set(isof.__all__) <= set(dir(isof))


def test_any_other_name_is_not():
    with pytest.raises(AttributeError, match="'isof' has no attribute 'lease'"):
        isof.lease()
