"""The CSM loss, the ResNets, their files and their batches."""

import numpy as np
import pytest
import torch
from paths import STORED

import dbn
from dbn.csm import ResNet, csm_loss, load, save
from dbn.csm.batches import Augmenter, Images
from dbn.csm.checkpoints import Checkpoint
from dbn.csm.trainer import Settings, Trainer
from dbn.csm.training import learning_rate
from dbn.data.label_noise import Noise
from dbn.errors import InputError


def double_loop(features, Y):
    def cosine(a, b):
        return a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1)

    pairs = [(i, j) for i in range(len(Y)) for j in range(len(Y))]
    return np.mean([(cosine(Y[i], Y[j]) - cosine(features[i], features[j])) ** 2 for i, j in pairs])


@pytest.mark.parametrize("is_soft", [False, True])
@pytest.mark.parametrize("copies", [1, 100])
def test_the_loss_matches_a_double_loop(rng, is_soft, copies):
    """Copies leave the mean alone, and take it past the size at which its form changes."""
    features, labels = rng.normal(size=(12, 5)), rng.integers(4, size=12)
    features[3] = 0
    Y = rng.dirichlet(np.ones(4), 12) if is_soft else np.eye(4)[labels]
    given = (torch.tensor(a.repeat(copies, axis=0)) for a in (features, Y if is_soft else labels))
    assert csm_loss(*given).item() == pytest.approx(double_loop(features, Y), rel=1e-10)


@pytest.mark.parametrize("copies", [1, 300])
def test_the_gradient_passes_gradcheck(rng, copies):
    features, Y = (torch.tensor(rng.random((4, n)), requires_grad=True) for n in (3, 2))
    labels = torch.tensor([0, 1, 1, 5] * copies)
    assert torch.autograd.gradcheck(lambda f: csm_loss(f.repeat(copies, 1), labels), features)
    assert torch.autograd.gradcheck(
        lambda f, y: csm_loss(f.repeat(copies, 1), y.repeat(copies, 1)), (features, Y)
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("scale", [0, 1e-7, 6e4])
@pytest.mark.parametrize("n", [1, 3])
def test_the_loss_and_its_gradient_are_finite(dtype, scale, n):
    features = torch.tensor([[scale, scale], [1, 0], [0, 0]][:n], dtype=dtype, requires_grad=True)
    with torch.autocast("cpu"):
        loss = csm_loss(features, torch.arange(n) // 2)
    loss.backward()
    assert loss.dtype == torch.float32
    assert loss.isfinite() and features.grad.isfinite().all()


@pytest.mark.parametrize("targets", [torch.zeros(3), torch.arange(2), torch.arange(3)[:, None]])
def test_targets_that_do_not_fit_are_refused(targets):
    with pytest.raises(InputError, match="csm_loss needs"):
        csm_loss(torch.ones(3, 2), targets)


@pytest.mark.parametrize(("depth", "count"), [(18, 11_689_512), (34, 21_797_672), (50, 25_557_032)])
def test_imagenet_resnets_have_the_known_number_of_parameters(depth, count):
    with torch.device("meta"):
        assert sum(p.numel() for p in ResNet(f"resnet{depth}", 1000).parameters()) == count


@pytest.mark.parametrize("model", ["resnet18", "preact34", "preact50"])
@pytest.mark.parametrize("stem", ["cifar", "imagenet"])
def test_a_network_is_saved_whole(model, stem, tmp_path):
    network, images = ResNet(model, 7, channels=1, stem=stem, width=0.05), torch.rand(3, 1, 9, 8)
    network.mean += 0.3
    network(images).sum().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
    save(network, tmp_path / "a")
    loaded = load(tmp_path / "a")
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(loaded(images), network.eval()(images))


def test_equal_networks_give_equal_files(tmp_path):
    for number in range(6):
        save(ResNet(width=0.05, seed=0), tmp_path / str(number))
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_the_wrong_kind_of_network_or_file_gets_a_remedy(tmp_path):
    with pytest.raises(InputError, match=r"use torch\.save"):
        save(torch.nn.Linear(2, 2), tmp_path / "a")
    save(ResNet(width=0.05), tmp_path / "a")
    dbn.RBM(2).fit(np.eye(2)).save(tmp_path / "b")
    for loader, name, remedy in [(dbn.load, "a", "dbn.csm.load"), (load, "b", "dbn.load")]:
        with pytest.raises(InputError, match=f"Use {remedy}"):
            loader(tmp_path / name)


def test_labels_may_be_an_array():
    assert csm_loss(torch.eye(2), np.array([0, 0])) == 0.5


def test_damaged_and_newer_networks_are_refused(tmp_path):
    save(ResNet(width=0.05), path := tmp_path / "a")
    whole = path.read_bytes()
    newer = whole.replace(b'"dbn_csm_format":"1"', b'"dbn_csm_format":"2"')
    for content, cause in [
        (whole[:-9], "damaged"),
        (whole[:-1] + b"x", "damaged"),
        (newer, "newer"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            load(path)


def test_crops_and_flips_match_slicing(rng):
    images = Images(rng.integers(256, size=(200, 3, 32, 30), dtype=np.uint8), np.arange(200))
    augmenter = Augmenter(images, True, "cpu")
    plan = augmenter.plan(rng)
    assert [len(column.unique()) for column in plan.T] == [200, 9, 9, 2]
    padded = np.pad(images.pixels, [(0, 0), (0, 0), (4, 4), (4, 4)])
    for (number, top, left, flip), image, label in zip(plan, *augmenter.batch(plan), strict=True):
        crop = padded[number, :, top : top + 32, left : left + 30]
        np.testing.assert_array_equal(image, crop[..., ::-1] if flip else crop)
        assert label == number


def test_without_crops_and_flips_the_images_are_only_shuffled(rng):
    images = Images(rng.integers(256, size=(20, 1, 16, 16), dtype=np.uint8), np.arange(20))
    augmenter = Augmenter(images, False, "cpu", crop=False)
    pixels, labels = augmenter.batch(augmenter.plan(rng))
    np.testing.assert_array_equal(pixels, images.pixels[labels])


@pytest.mark.parametrize("sides", [(1, 1), (2, 1), (2, 2), (3, 2), (9, 9)])
def test_every_convolution_equals_torchs_also_where_it_ends_in_one_pixel(sides):
    for layer in ResNet("resnet18", width=0.05).double().modules():
        if isinstance(layer, torch.nn.Conv2d):
            x = torch.rand(2, layer.in_channels, *sides, dtype=torch.float64)
            expected = torch.conv2d(x, layer.weight, None, layer.stride, layer.padding)
            torch.testing.assert_close(layer(x), expected)


@pytest.mark.parametrize("targets", ["labels", "predictions", "detached"])
def test_steps_match_a_plain_loop(rng, targets):
    images = Images(rng.random((16, 1, 4, 4), np.float32), np.arange(16) % 3)
    ours, plain = (ResNet("preact18", 3, channels=1, width=0.1, seed=0) for _ in range(2))
    trainer = Trainer(ours, images, Settings(weight=5, targets=targets, learning_rate=1e-3))
    optimiser, augmenter = torch.optim.SGD(plain.parameters(), 1e-3, 0.9), trainer._augmenter
    for _ in range(2):
        trainer.step(plan := augmenter.plan(rng))
        pixels, labels = augmenter.batch(plan)
        logits = plain.head(features := plain.features(pixels))
        soft = logits.softmax(1)
        Y = {"labels": labels, "predictions": soft, "detached": soft.detach()}[targets]
        optimiser.zero_grad()
        (torch.nn.functional.cross_entropy(logits, labels) + 5 * csm_loss(features, Y)).backward()
        optimiser.step()
    torch.testing.assert_close(ours.head.state_dict(), plain.head.state_dict(), atol=1e-6, rtol=0)


def test_the_schedule_is_the_papers_and_scales():
    for epochs, drops in [(350, [100, 200, 300]), (7, [2, 4, 6])]:
        rates = np.array([learning_rate(Settings(epochs=epochs), e) for e in range(epochs)])
        assert (1 + np.flatnonzero(np.diff(rates))).tolist() == drops
        assert rates[[0, -1]] == pytest.approx([0.1, 1e-4])


@pytest.mark.parametrize(
    ("text", "row"), [("sym-60", [0.4, 0.2, 0.2, 0.2]), ("Pair 45%", [0.55, 0.45, 0, 0])]
)
def test_noise_has_its_transition_matrix(rng, text, row):
    labels = (np.arange(80_000) % 4).astype(np.uint8)
    counts = np.bincount(4 * labels + Noise.parse(text).apply(labels, 4, rng), minlength=16)
    expected = [np.roll(row, label) for label in range(4)]
    np.testing.assert_allclose(counts.reshape(4, 4) / 20_000, expected, atol=0.012)


def test_a_network_and_a_checkpoint_of_format_1_still_open():
    network = load(*STORED.glob("tracks-1/networks/*"))
    state = Checkpoint(STORED / "checkpoint-1.safetensors", {"lambda": 1}).read()
    torch.testing.assert_close(state.best, network.state_dict())
    assert state.velocity.keys() == dict(network.named_parameters()).keys()
    assert len(state.curves["loss"]) == 2
