"""Paths that drop large datagrams and say nothing."""

import pytest
from harness.jobs import check_add_one, noise
from harness.proxy import Impairment
from harness.waiting import within

import isof


@pytest.mark.parametrize("mtu", [1280, 1400, 1420, 1500, 4000, 9000])
def test_the_handshake_finds_a_size_that_passes(target, mtu):
    device, _ = target.open_impaired(Impairment(mtu=mtu))
    assert 1280 <= device.mtu <= mtu
    check_add_one(device, 1 << 17)


@pytest.mark.slow
def test_a_path_that_silently_shrinks_is_named_as_the_cause(target):
    device, path = target.open_impaired(Impairment(mtu=9000))
    path.impairment = Impairment(mtu=1000)
    with within(12), pytest.raises(isof.UnreachableError, match="MTU may have shrunk"):
        device.to_device(noise(1 << 16))
