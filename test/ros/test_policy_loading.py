"""Loading a bundle beside a control loop, and timing it."""

import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from heavy_bundles import slow_bundle, wide_bundle
from networks import random_state

from legbridge import Policy
from legbridge.errors import InputError
from legbridge.ros.policy_loading import load_in_background, timed_slot


@pytest.mark.dds  # on a shared core, the kernel's reading of the file would count too
def test_a_large_bundle_acts_the_same_and_costs_its_loader_little(tmp_path):
    content = wide_bundle(3000)  # 37 MB
    (tmp_path / "large.onnx").write_bytes(content)
    start = time.thread_time()
    direct = Policy(content)
    direct_cost = time.thread_time() - start

    # The loader's processor time between two of our turns is what a loop would wait.
    with ThreadPoolExecutor(1) as pool:
        clock = time.pthread_getcpuclockid(pool.submit(threading.get_ident).result())
        loading = pool.submit(load_in_background, str(tmp_path / "large.onnx"))
        spent = [time.clock_gettime(clock)]
        while not loading.done():
            time.sleep(0.001)
            spent.append(time.clock_gettime(clock))
    assert np.diff(spent).max() < direct_cost / 4

    state = random_state(np.random.default_rng(1))
    loaded = loading.result()
    expected = direct.step(state, (0, 0, 0), (0.5, 0, 0)).q
    assert loaded.step(state, (0, 0, 0), (0.5, 0, 0)).q == pytest.approx(
        expected, abs=1e-4
    )
    assert loaded.sha256 == hashlib.sha256(content).hexdigest()


def test_a_large_file_that_is_no_model_is_refused_by_name(tmp_path):
    (tmp_path / "video.onnx").write_bytes(b"no model" * 500_000)
    with pytest.raises(InputError, match=r"video\.onnx: .*protobuf"):
        load_in_background(str(tmp_path / "video.onnx"))


def test_a_policy_too_slow_for_its_rate_is_refused():
    with pytest.raises(InputError, match=r"slow\.onnx: too slow .* 50 Hz"):
        timed_slot(Policy(slow_bundle()), "slow.onnx", deadline=0.1)


def test_a_policy_that_only_waits_for_the_processor_is_accepted_unchanged():
    class Preempted(Policy):
        def step(self, *arguments):
            time.sleep(0.02)
            return super().step(*arguments)

    policy = Preempted.load()
    timed_slot(policy, "", deadline=0.02)
    arguments = (random_state(np.random.default_rng(0)), (0, 0, 0), (0.5, 0, 0))
    assert np.array_equal(policy.step(*arguments).q, Policy.load().step(*arguments).q)
