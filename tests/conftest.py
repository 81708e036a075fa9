import gc
import os
import signal

# Before torch loads. Tests run side by side, and nothing may leave the machine.
os.environ |= {"OMP_NUM_THREADS": "1", "WANDB_MODE": "disabled", "WANDB_ERROR_REPORTING": "false"}

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")
# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

LONGEST = ("test_slurm", "test_sweeps", "test_install")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers end together."""
    items.sort(key=lambda item: item.path.stem not in LONGEST)
    gc.freeze()  # every job ends with a collection, which need not walk all that the tests imported


@pytest.fixture(autouse=True)
def one_thread():
    from blind.threads import use_threads

    use_threads(1)
