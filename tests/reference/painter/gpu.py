#!/usr/bin/env python3
"""Both painters on a CUDA card, at full size, beside diffusers. Needs what klein.py does.

gpu.py random CONFIGS TOKENIZER.json KLEIN      # writes klein with random weights
gpu.py compare TEMPLATE KLEIN SDXS PLANNER.gguf # prints differences and seconds

`compare` runs the `talewright` on the PATH. It leaves pictures in KLEIN, to compare edits by:
KLEIN=FOLDER cargo test --release --features cuda --test klein real_width -- --ignored --nocapture
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import klein
import numpy as np
import pipeline
import torch
from full_size import PROMPTS
from PIL import Image
from safetensors.torch import load_file, save_file

SCENE = {"width": 512, "height": 256}


def random(args: argparse.Namespace) -> None:
    torch.manual_seed(1)
    with torch.device("cuda"):
        parts = klein.build(klein.read_configs(args.configs))
    for name, part in parts.items():
        for weight in part.parameters():
            if weight.dim() == 1:
                weight.add_(torch.randn_like(weight) * 0.1)
        (args.klein / name).mkdir(parents=True)
        shutil.copyfile(args.configs / name / "config.json", args.klein / name / "config.json")
        tensors = {key: value for key, value in part.bfloat16().state_dict().items() if key != "lm_head.weight"}
        save_file(tensors, args.klein / name / klein.weights_file(name))
    (args.klein / "tokenizer").mkdir()
    shutil.copyfile(args.tokenizer, args.klein / "tokenizer/tokenizer.json")


def seconds(paint: Callable[[], object]) -> float:
    """The median of five, after two to warm up. A picture ends in main memory, so the card has finished."""
    times = []
    for _ in range(7):
        start = time.perf_counter()
        paint()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def gap(ours: Image.Image, exact: Image.Image) -> str:
    gaps = np.abs(np.asarray(ours, int) - np.asarray(exact, int))
    return f"off by {gaps.mean():.2f} of 255 on average, and at most {gaps.max()}"


def report(args: argparse.Namespace, model: Path, prompt: str, noise: Path, exact: Image.Image, peer: Callable[[], Image.Image]) -> None:
    print(f"{model.name}, PyTorch: {seconds(peer):.4f} s, {gap(peer(), exact)}", flush=True)
    settings = [f"picture.model={model}", f"planner.model={args.planner}", "picture.screen=false", "voice.model=off", "memory.model=off"]
    program = ["talewright", *(f"--set={setting}" for setting in settings)]
    with tempfile.NamedTemporaryFile(suffix=".png") as file:
        subprocess.run([*program, "paint", prompt, "-o", file.name, "--noise", noise], check=True)
        ours = gap(Image.open(file.name), exact)
    times = json.loads(subprocess.check_output([*program, "bench", "--turns", "0", "--json"]))
    print(f"{model.name}, Talewright: {times['paint_s']:.4f} s, {ours}", flush=True)


def compare(args: argparse.Namespace) -> None:
    torch.backends.cudnn.allow_tf32 = False
    with torch.device("cuda"):
        parts = klein.build(klein.read_configs(args.klein))
    klein.load(parts, args.klein)
    klein.paint(parts, args.klein, args.template, args.klein, **SCENE)
    sdxs, chunks = pipeline.load_painter(args.sdxs).to("cuda"), PROMPTS["long"]
    sdxs.set_progress_bar_config(disable=True)
    exact = pipeline.paint(sdxs, chunks)

    sdxs.to(torch.float16)
    report(args, args.sdxs, " ".join(chunks), pipeline.NOISE, exact, lambda: pipeline.paint(sdxs, chunks))
    for part in parts.values():
        # As `from_pretrained` does, this leaves the rotary frequencies in f32.
        for weight in part.parameters():
            weight.data = weight.data.bfloat16()
    halved, noise = klein.assemble(parts, args.klein, args.template), args.klein / "noise.safetensors"
    options = SCENE | klein.STEPS | {"prompt": klein.PROMPT, "latents": load_file(noise)["noise"].bfloat16()}
    report(args, args.klein, klein.PROMPT, noise, Image.open(args.klein / "fresh.png"), lambda: halved(**options).images[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    jobs = parser.add_subparsers(required=True)
    for job, names in {random: ["configs", "tokenizer", "klein"], compare: ["template", "klein", "sdxs", "planner"]}.items():
        command = jobs.add_parser(job.__name__)
        command.set_defaults(job=job)
        for name in names:
            command.add_argument(name, type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    arguments.job(arguments)
