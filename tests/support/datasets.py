"""Small frozen datasets, and small things to train on them. No Django."""

import random
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from experiments.datasets.freeze import Edition, freeze
from experiments.datasets.records import Trial, TrialTable
from experiments.datasets.stimuli import StimuliSection, read_stimuli

TINY = {"models": ["test_resnet"], "pretrained": False, "image_size": 32, "seeds": 1, "epochs": 2}
LETTERS = "abco"


def timed_dataset(section, folder, rt_ms, *, task="naming", answer=lambda stimulus: stimulus.label):
    """One trial for each stimulus to which `rt_ms(place, stimulus)` gives a time."""
    stimuli = section.split(read_stimuli(section, folder / "images").stimuli, seed=0)
    times = [rt_ms(at, stimulus) for at, stimulus in enumerate(stimuli)]
    trials = [Trial("p1", at, [at], [at], "", answer(stimuli[at]), 1, time) for at, time in enumerate(times) if time]
    table = TrialTable(task, ["image"], trials=trials)
    return freeze(Edition("tiny", rt_label="mean"), stimuli, table, folder / "images", folder / "datasets")


def random_rts(seed=0, slower=None):
    """The image named `slower` takes twice as long."""
    rng = random.Random(seed)
    return lambda at, stimulus: rng.uniform(300, 1500) * (1 + (stimulus.image == slower))


def glyph_dataset(glyphs, folder, rt_ms=None):
    """People take every third glyph for the first one."""

    def answer(stimulus):
        return stimulus.label if stimulus.image[-5] not in "369" else "glyph-01"

    return timed_dataset(StimuliSection(images=glyphs), folder, rt_ms or random_rts(), answer=answer)


def untimed_dataset(section, folder):
    stimuli = section.split(read_stimuli(section, folder / "images").stimuli, seed=0)
    return freeze(Edition("images"), stimuli, TrialTable(), folder / "images", folder / "datasets")


def triplet_trials(stimuli, count, anchored, seed=0):
    """Four people, for whom glyphs with near numbers are alike. Clear triplets are answered more quickly."""
    rng, places = random.Random(seed), [int(stimulus.label[-2:]) for stimulus in stimuli]
    for number in range(count):
        shown = rng.sample(range(len(stimuli)), 3)
        first, second, third = (places[at] + rng.gauss(0, 0.2) for at in shown)
        gaps = [abs(first - second), abs(first - third)]
        gaps = gaps if anchored else [abs(second - third), *gaps[::-1]]
        rt_ms = 600 + 2000 / (1 + sorted(gaps)[1] - min(gaps))
        yield Trial(f"p{number % 4}", number, shown, shown, "", str(1 + gaps.index(min(gaps))), None, rt_ms)


def triplet_dataset(glyphs, folder, *, anchored=False, count=3000, change=lambda trial, stimuli: trial):
    section = StimuliSection(images=glyphs)
    stimuli = section.split(read_stimuli(section, folder / "images").stimuli, seed=0)
    task, columns = ("anchored-triplet", "reference left right") if anchored else ("triplet", "first second third")
    trials = [change(trial, stimuli) for trial in triplet_trials(stimuli, count, anchored)]
    table = TrialTable(task, columns.split(), trials=trials)
    return freeze(Edition("triplets", rt_label="mean"), stimuli, table, folder / "images", folder / "datasets")


def write_iam_lines(folder, count=60):
    """Printed lines of two short words, laid out as the IAM database is."""
    rng, records = random.Random(0), ["# lines.txt\n"]
    for number in range(count):
        form = f"a01-{number // 3:03}u"
        words = ["".join(rng.sample(LETTERS, rng.randint(1, 3))) for _ in range(2)]
        font = ImageFont.load_default(24)
        line = Image.new("L", (round(font.getlength(" ".join(words))) + 8, 32), 230)
        ImageDraw.Draw(line).text((4, 0), " ".join(words), 20, font)
        (folder / "lines/a01" / form).mkdir(parents=True, exist_ok=True)
        line.save(folder / "lines/a01" / form / f"{form}-{number % 3:02}.png")
        records.append(f"{form}-{number % 3:02} ok 154 19 408 746 {line.width} 32 {'|'.join(words)}\n")
    (folder / "lines.txt").write_text("".join(records))
    return StimuliSection(images=folder / "lines", table=folder / "lines.txt")


def line_dataset(section, folder, rt_ms=None):
    return timed_dataset(section, folder, rt_ms or random_rts(), task="transcription", answer=lambda line: line.text)


def write_moving_images(folder, sequences=30, frames=8):
    """A blob that crosses 16 pixels from the left, at its own height."""
    rng, (down, across) = np.random.default_rng(0), np.mgrid[:16, :16]
    for sequence in range(sequences):
        (folder / f"clip-{sequence}").mkdir(parents=True)
        top, left = rng.uniform(4, 12), rng.uniform(0, 4)
        for frame in range(frames):
            blob = np.exp(-((down - top) ** 2 + (across - left - 1.5 * frame) ** 2) / 12)
            Image.fromarray((60 + 180 * blob).astype(np.uint8)).save(folder / f"clip-{sequence}/{frame + 5}.png")
    return folder


def write_tiny_trocr(folder):
    """The real classes, with random weights and a token for each letter."""
    import tokenizers
    import torch
    import transformers

    vocabulary = {token: at for at, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", " ", *string.ascii_lowercase])}
    letters = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="<unk>"))
    letters.decoder = tokenizers.decoders.Fuse()
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=letters, **special).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    encoder = transformers.ViTConfig(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64, image_size=32, patch_size=8
    )
    decoder = transformers.TrOCRConfig(
        vocab_size=len(vocabulary), d_model=32, decoder_layers=1, decoder_attention_heads=2, decoder_ffn_dim=64
    )
    torch.manual_seed(0)
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    transformers.VisionEncoderDecoderModel(config).save_pretrained(folder)
    return folder
