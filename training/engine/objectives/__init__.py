"""Losses. Each takes logits, targets and ease, and is a plain `nn.Module`."""
