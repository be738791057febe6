"""Runs and copies queued across devices."""

import numpy as np
import pytest
from harness.jobs import check_add_one, noise
from harness.native import Action
from harness.targets import SoftwareTarget
from harness.waiting import PATIENCE_S, eventually

import isof
from isof._image.image import Image, built_in_paths

FAULTS = pytest.mark.parametrize("action", [Action.CRASH, Action.FAIL], ids=["crash", "failure"])


class Chain:
    """The trial kernel on the first device, then add_one on two more."""

    def __init__(self, devices):
        self.devices = devices
        self.kernels = [devices[0].load("trial"), *(each.load("add_one") for each in devices[1:])]
        self.buffers = [each.to_device(np.array([100], np.uint32)) for each in devices]

    def queue(self, action, value=0):
        """Returns each step's future."""
        steps = [self.kernels[0].start(action=action, tally=self.buffers[0], value=value)]
        for kernel, last, own in zip(
            self.kernels[1:], self.buffers, self.buffers[1:], strict=False
        ):
            steps += [last.copy_to_async(own), kernel.start(source=own, result=own)]
        return [*steps, self.buffers[-1].read_async()]


@pytest.fixture(
    params=[{}, {"protocol": "idma"}, {"path": "local"}], ids=["irdma", "idma", "local"]
)
def chain(request, start_node, trial_image):
    images = [*map(Image.read, [trial_image, *built_in_paths()])]
    return Chain([start_node(images=images, **request.param).open() for _ in range(3)])


def test_many_batches_flow_through_at_once(pair):
    kernels = [device.load("add_one") for device in pair]
    here, there = (device.allocate(20_000, np.uint32) for device in pair)
    batches = [noise(here.size, np.uint32, seed) for seed in range(60)]
    reads = []
    for batch in batches:
        here.write_async(batch)
        kernels[0].start(source=here, result=here)
        here.copy_to_async(there)
        kernels[1].start(source=there, result=there)
        reads.append(there.read_async())
    for read, batch in zip(reads, batches, strict=True):
        assert np.array_equal(read.result(PATIENCE_S), batch + 2)


def test_later_steps_wait_for_a_slow_first_one(chain):
    gate = chain.devices[0].to_device(b"\0")
    steps = chain.queue(Action.AWAIT_GATE, gate.address)
    with pytest.raises(TimeoutError):
        steps[-1].result(timeout=0.1)
    assert not any(step.done() for step in steps)
    gate.write_async(b"\1")
    assert steps[-1].result(PATIENCE_S) == 103


@FAULTS
def test_a_failed_kernel_fails_all_that_follows_and_the_chain_runs_again(chain, action):
    for step in chain.queue(action):
        assert isinstance(step.exception(PATIENCE_S), isof.IsofError)
    assert chain.queue(Action.COUNT)[-1].result(PATIENCE_S) == 103


@FAULTS
def test_the_end_of_a_failed_chain_names_the_cause(chain, action):
    error = chain.queue(action)[-1].exception(PATIENCE_S)
    assert isinstance(error, isof.KernelError), error
    assert f"failed: node {chain.devices[0].address}: the kernel" in str(error)
    assert chain.devices[1].address not in str(error)


def test_steps_queued_after_an_unseen_failure_fail_too(chain):
    first, second, _ = chain.buffers
    run = chain.kernels[0].start(action=Action.FAIL, tally=first, value=0)
    eventually(run.done)
    copy = first.copy_to_async(second)
    eventually(copy.done)
    with pytest.raises(isof.IsofError, match="an earlier run or copy failed"):
        second.read()


def test_a_reset_of_the_first_device_frees_the_others(chain):
    steps = chain.queue(Action.LOOP)
    chain.devices[0].reset()
    assert {type(step.exception(PATIENCE_S)) for step in steps} == {isof.CancelledError}
    for device in chain.devices:
        check_add_one(device)


def test_closing_the_middle_device_fails_the_end(chain):
    steps = chain.queue(Action.LOOP)
    chain.devices[1].close()
    assert isinstance(steps[-1].exception(PATIENCE_S), isof.IsofError)
    check_add_one(chain.devices[2])


@pytest.mark.slow
def test_a_read_behind_a_copy_from_a_dead_node_names_the_cause(start_node):
    doomed = start_node(SoftwareTarget)
    source, destination = doomed.open().to_device(b"x"), start_node().open().allocate(1, np.uint8)
    doomed.kill()
    source.copy_to_async(destination)
    with pytest.raises(isof.UnreachableError, match=doomed.address):
        destination.read()
