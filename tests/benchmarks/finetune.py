"""From image files to trained weights: Fechner against a plain timm loop, and against that loop tuned by hand.

All three train the same network from random weights, with the same steps, batch, crops and schedule. They validate
after each epoch, keep the best, test it and save it. Each run has a fresh process, with its libraries already
imported, and no cache. It needs no Django.
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

sys.path.insert(0, str(Path(__file__).parents[2]))
import experiments.datasets.publishing.arrow_tables
import experiments.datasets.rt_model  # noqa: F401
from experiments.datasets.freeze import Edition, freeze
from experiments.datasets.records import TrialTable
from experiments.datasets.stimuli import StimuliSection, read_stimuli
from training.engine.device import choose_hardware, tune_process
from training.engine.grid import all_records
from training.engine.plan import Plan
from training.engine.sweep import run_sweep

pyarrow.array([0])  # which imports more
CLASSES = 4
SIZE = 224
LEARNING_RATE = 3e-4
RIVALS = ("plain", "tuned")
# Model, crop size and epochs. A ViT has a fixed input size.
ON_CPU = {"images": 80, "batch": 16, "models": [("resnet50", 192, 2), ("vit_tiny_patch16_224", 224, 4)]}
ON_GPU = {"images": 4096, "batch": 128, "models": [("resnet50", 192, 6), ("vit_base_patch16_224", 224, 6)]}


def make_photos(folder, training_images):
    """500 × 375 JPEGs with about as much detail as photographs. Classes are tints that overlap, quickly learnt."""
    rng = np.random.default_rng(0)
    tints = 40 * np.array([[1, -1, -1], [-1, 1, -1], [-1, -1, 1], [1, 1, 1]])
    for split, share in (("train", 1), ("val", 6), ("test", 3)):
        for number in range(training_images // share):
            label = number % CLASSES
            (folder / split / str(label)).mkdir(parents=True, exist_ok=True)
            coarse = rng.normal(128 + tints[label] + rng.normal(0, 35, 3), 45, (75, 100, 3)).clip(0, 255)
            photo = Image.fromarray(coarse.astype(np.uint8)).resize((500, 375), Image.Resampling.BICUBIC)
            photo.save(folder / split / str(label) / f"{number}.jpg", quality=90)


def ours(photos, out, model, crop, epochs, batch, seed):
    tune_process()
    stimuli = read_stimuli(StimuliSection(images=photos), out / "store").stimuli
    dataset = freeze(Edition("photos"), stimuli, TrialTable(), out / "store", out / "datasets")
    train = {"models": [model], "arms": ["control"], "seeds": 1, "pretrained": False, "learning_rate": LEARNING_RATE}
    sizes = {"epochs": epochs, "batch_size": batch, "image_size": SIZE, "crop_size": crop}
    plan = Plan.model_validate({"dataset": dataset.folder, "seed": seed, "train": train | sizes})
    run_sweep(plan, out / "results", out / "cache", lambda event: None)
    (record,) = all_records(plan, out / "results")
    return record.metrics["top1"], record.steps


def timm_loop(photos, out, model, crop, epochs, batch, seed, tuned):
    torch.manual_seed(seed)
    hardware = choose_hardware(precision="auto" if tuned else "fp32")
    device, layout = hardware.device, torch.channels_last if tuned else torch.contiguous_format
    network = timm.create_model(model, num_classes=CLASSES).to(device, memory_format=layout)
    to_tensor = [transforms.ToTensor(), transforms.Normalize(*map(network.pretrained_cfg.get, ("mean", "std")))]
    count = max(1, os.cpu_count() // 2) if device.type == "cpu" else min(os.cpu_count(), 16)
    workers = {"num_workers": count, "persistent_workers": True, "multiprocessing_context": "fork"}

    def loader(split):
        first = transforms.RandomResizedCrop(crop, (0.6, 1)) if split == "train" else transforms.Resize((SIZE, SIZE))
        images = datasets.ImageFolder(photos / split, transforms.Compose([first, *to_tensor]))
        options = workers | {"pin_memory": device.type == "cuda"} if tuned else {}
        return DataLoader(images, batch, shuffle=split == "train", **options)

    def losses_and_hits(images, labels):
        images, labels = (
            images.to(device, memory_format=layout, non_blocking=tuned),
            labels.to(device, non_blocking=tuned),
        )
        with hardware.autocast():
            logits = network(images)
        return torch.nn.functional.cross_entropy(logits.float(), labels, reduction="none"), logits.argmax(1) == labels

    @torch.no_grad()
    def evaluate(batches):
        network.eval()
        losses, hits = map(torch.cat, zip(*(losses_and_hits(*pair) for pair in batches), strict=True))
        return losses.mean().item(), hits.float().mean().item()

    training, validation = loader("train"), loader("val")
    steps = epochs * len(training)
    warmup = math.ceil(steps / 10)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, fused=tuned or None)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda done: (
            (done + 1) / warmup
            if done < warmup
            else 0.5 + 0.5 * math.cos(math.pi * (done + 1 - warmup) / (steps + 1 - warmup))
        ),
    )
    scaler, best_loss = hardware.scaler(), math.inf
    for _ in range(epochs):
        network.train()
        for pair in training:
            optimiser.zero_grad()
            scaler.scale(losses_and_hits(*pair)[0].mean()).backward()
            scaler.step(optimiser)
            scaler.update()
            scheduler.step()
        if (loss := evaluate(validation)[0]) < best_loss:
            best_loss, best = loss, {name: value.clone() for name, value in network.state_dict().items()}
    network.load_state_dict(best)
    save_file({name: value.cpu().contiguous() for name, value in best.items()}, out / "model.safetensors")
    return evaluate(loader("test"))[1], steps


def timed(contestant, photos, *settings):
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        if contestant == "ours":
            top1, steps = ours(photos, Path(out), *settings)
        else:
            top1, steps = timm_loop(photos, Path(out), *settings, tuned=contestant == "tuned")
        return {"seconds": time.perf_counter() - began, "top1": top1, "steps": steps}


def race(photos, model, crop, epochs, batch, rounds, rivals):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["timm", "torch._dynamo", "torchvision"])
    runs = {name: [] for name in ("plain", "ours", "tuned") if name in ("ours", *rivals)}
    for seed in range(rounds):
        for contestant in list(runs)[:: -1 if seed % 2 else 1]:
            with ProcessPoolExecutor(1, context) as process:
                result = process.submit(timed, contestant, photos, model, crop, epochs, batch, seed).result()
            runs[contestant].append(result)
            print(f"{model}, {contestant}: {result['seconds']:.1f} s, top-1 {result['top1']:.2f}", file=sys.stderr)
    (steps,) = {run["steps"] for of_contestant in runs.values() for run in of_contestant}
    ratios = {
        f"vs_{rival}": statistics.median(
            theirs["seconds"] / mine["seconds"] for theirs, mine in zip(runs[rival], runs["ours"], strict=True)
        )
        for rival in rivals
    }
    listed = {key: {name: [round(run[key], 2) for run in runs[name]] for name in runs} for key in ("seconds", "top1")}
    return {name: round(ratio, 2) for name, ratio in ratios.items()} | {"steps": steps} | listed


if __name__ == "__main__":
    hardware = choose_hardware()
    sizes = ON_CPU if hardware.device.type == "cpu" else ON_GPU
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--images", type=int, default=sizes["images"], help="to train on")
    parser.add_argument("--batch", type=int, default=sizes["batch"])
    parser.add_argument("--only", default="", help="the beginning of a model's name")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_photos(Path(folder), options.images)
        results = {
            model: race(Path(folder), model, crop, epochs, options.batch, options.rounds, options.rivals)
            for model, crop, epochs in sizes["models"]
            if model.startswith(options.only)
        }
    worst = {f"vs_{rival}": min(result[f"vs_{rival}"] for result in results.values()) for rival in options.rivals}
    print(json.dumps(worst | {"device": str(hardware), "models": results}))
