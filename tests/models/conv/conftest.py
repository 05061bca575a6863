import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread_and_no_gradients():
    """On tensors this small, torch's threads only spin."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.no_grad():
        yield
    torch.set_num_threads(threads)
