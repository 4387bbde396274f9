import torch

from training.engine.counterparts.dcgan import train_generator


def test_the_generator_draws_the_class_that_is_asked_for():
    torch.manual_seed(0)
    shapes = -torch.ones(3, 1, 16, 16)
    shapes[0, :, :6], shapes[1, :, :, :6], shapes[2, :, 10:] = 1, 1, 1
    classes = torch.arange(30) % 3
    real = (shapes[classes] * (0.6 + 0.4 * torch.rand(30, 1, 1, 1))).clamp(-1, 1)
    drawn = train_generator(real.__getitem__, classes, 300, lambda *progress: None)(classes).detach()
    assert torch.equal(torch.cdist(drawn.flatten(1), shapes.flatten(1)).argmin(1), classes)
    assert not torch.equal(drawn[0], drawn[3])
