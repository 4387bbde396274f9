import torch

from training.engine.counterparts.dcgan import train_generator


def test_counterparts_keep_their_class_and_its_variety():
    torch.manual_seed(0)
    classes, thickness = torch.arange(36) % 3, 3 + torch.arange(36) // 3 % 4
    real = -torch.ones(36, 1, 16, 16)
    for image, side, pixels in zip(real, classes.tolist(), thickness, strict=True):
        image[:] = torch.where(torch.arange(16) < pixels, 1, -1).expand(16, 16).rot90(side)
    drawn = train_generator(real.__getitem__, classes, 400, lambda *progress: None)(real, classes).detach()
    nearest = torch.cdist(drawn.flatten(1), real.flatten(1)).argmin(1)
    assert torch.equal(classes[nearest], classes) and not torch.equal(drawn, real)
    assert all(len(thickness[nearest][classes == side].unique()) >= 3 for side in range(3))
