"""What a CUDA graph asks of the loss, and Windows of the files."""

import pytest
import torch
from recorder import Recorder

from dbn.csm import ResNet, csm_loss, load, save
from dbn.csm.checkpoints import Checkpoint, State


@pytest.mark.parametrize("n_rows", [1024, 1025])
def test_the_loss_replays_with_other_classes(n_rows):
    features = torch.rand(n_rows, 3, generator=torch.Generator().manual_seed(0))
    labels, loss = torch.zeros(n_rows, dtype=torch.int64), torch.zeros(())
    with Recorder() as graph:
        loss.copy_(csm_loss(features, labels))
    labels.copy_(torch.arange(n_rows) % 7 * 10**9 - 5)
    graph.replay()
    rows = torch.nn.functional.one_hot(torch.arange(n_rows) % 7)
    torch.testing.assert_close(loss, csm_loss(features, rows))


@pytest.mark.parametrize("work", [torch.unique, torch.nonzero, float, lambda x: x[x > 0]])
def test_the_recorder_refuses_what_would_wait_for_the_device(work):
    x = torch.ones(1)
    with pytest.raises(AssertionError, match="synchronised"), Recorder():
        work(x)


def test_loaded_weights_are_free_of_their_files(tmp_path):
    save(network := ResNet(width=0.05), tmp_path / "network")
    weights, checkpoint = network.state_dict(), Checkpoint(tmp_path / "checkpoint", {})
    checkpoint.write(State(weights, {}, {}, {}, 0))
    loaded = load(tmp_path / "network").state_dict(), checkpoint.read().network
    for path in tmp_path.iterdir():
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
    torch.testing.assert_close(loaded, (weights, weights), rtol=0, atol=0)
