#!/usr/bin/env python3
"""FLUX.2 klein against diffusers' own pipeline. Needs torch, diffusers, transformers, gguf and Pillow.

cargo test --release --test klein match_      # writes the tiny model, even when it fails
klein.py TEMPLATE tiny target/tmp/tiny-klein  # remakes klein/, and checks the GGUF names
klein.py TEMPLATE wide target/tmp/tiny-klein CONFIGS FOLDER

`wide` writes random weights of the real widths and few blocks to FOLDER, with pictures to compare:
KLEIN=FOLDER cargo test --release --test klein real_width -- --ignored --nocapture

TEMPLATE is Qwen3's chat template, and CONFIGS has the real model's config files.
"""

import argparse
import json
import shutil
from pathlib import Path

import torch
from diffusers import (
    AutoencoderKLFlux2,
    FlowMatchEulerDiscreteScheduler,
    Flux2KleinPipeline,
    Flux2Transformer2DModel,
)
from diffusers.loaders.single_file_utils import convert_flux2_transformer_checkpoint_to_diffusers
from gguf import GGUFReader
from safetensors.torch import load_file, save_file
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM

PROMPT = "A smuggler lifts the lantern, in 42 shards: café 灯"
PARTS = ("text_encoder", "transformer", "vae")
STEPS = {"num_inference_steps": 4, "guidance_scale": 1.0}

torch.set_grad_enabled(False)


def build(configs: dict[str, dict]) -> dict[str, torch.nn.Module]:
    return {
        "text_encoder": Qwen3ForCausalLM(Qwen3Config(**configs["text_encoder"])).float().eval(),
        "transformer": Flux2Transformer2DModel.from_config(configs["transformer"]).eval(),
        "vae": AutoencoderKLFlux2.from_config(configs["vae"]).eval(),
    }


def read_configs(folder: Path) -> dict[str, dict]:
    return {part: json.loads((folder / part / "config.json").read_text()) for part in PARTS}


def weights_file(part: str) -> str:
    return "model.safetensors" if part == "text_encoder" else "diffusion_pytorch_model.safetensors"


def load(parts: dict[str, torch.nn.Module], model: Path) -> None:
    for name, part in parts.items():
        tensors = {key: value for file in (model / name).glob("*.safetensors") for key, value in load_file(file).items()}
        missing, unexpected = part.load_state_dict(tensors, strict=False)
        assert set(missing) <= {"lm_head.weight", "bn.num_batches_tracked"} and not unexpected, (missing, unexpected)


def assemble(parts: dict[str, torch.nn.Module], model: Path, template: Path) -> Flux2KleinPipeline:
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(model / "tokenizer/tokenizer.json"), pad_token="<|endoftext|>")
    tokenizer.chat_template = template.read_text()
    scheduler = FlowMatchEulerDiscreteScheduler(shift=3.0, use_dynamic_shifting=True)
    pipeline = Flux2KleinPipeline(scheduler=scheduler, tokenizer=tokenizer, is_distilled=True, **parts)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def paint(parts: dict[str, torch.nn.Module], model: Path, template: Path, out: Path, width: int, height: int) -> None:
    pipeline = assemble(parts, model, template)
    shape = (1, parts["transformer"].config.in_channels, height // 16, width // 16)
    noise = torch.randn(shape, generator=torch.manual_seed(1))
    out.mkdir(exist_ok=True)
    save_file({"noise": noise}, out / "noise.safetensors")
    options = {"latents": noise, "width": width, "height": height} | STEPS
    options["prompt_embeds"] = pipeline.encode_prompt(PROMPT)[0]
    fresh = pipeline(**options).images[0]
    fresh.save(out / "fresh.png")
    edit = pipeline(image=fresh, **options).images[0]
    edit.save(out / "edit.png")
    if out != model:
        pipeline(image=[fresh, edit.crop((0, 0, 64, 64))], **options).images[0].save(out / "two_references.png")


def tiny(args: argparse.Namespace) -> None:
    parts = build(read_configs(args.model))
    load(parts, args.model)
    stored = {tensor.name: torch.tensor(tensor.data) for tensor in GGUFReader(args.model.with_suffix(".gguf")).tensors}
    converted, expected = convert_flux2_transformer_checkpoint_to_diffusers(stored), parts["transformer"].state_dict()
    assert converted.keys() == expected.keys() and all(converted[key].equal(expected[key]) for key in expected)
    paint(parts, args.model, args.template, Path(__file__).parent / "klein", 128, 64)


def wide(args: argparse.Namespace) -> None:
    torch.manual_seed(1)
    configs = read_configs(args.configs)
    configs["transformer"] |= {"num_layers": 1, "num_single_layers": 1}
    vocabulary = read_configs(args.model)["text_encoder"]["vocab_size"]
    configs["text_encoder"] |= {"num_hidden_layers": 28, "layer_types": None, "vocab_size": vocabulary}
    configs["text_encoder"] |= {"bos_token_id": None, "eos_token_id": None}
    # One layer stands for all 28, to spare memory. They are saved apart.
    parts = build(configs | {"text_encoder": configs["text_encoder"] | {"num_hidden_layers": 1}})
    encoder = parts["text_encoder"].model
    encoder.embed_tokens.weight.normal_(0, 4)
    encoder.layers.extend([encoder.layers[0]] * 27)
    encoder.config.num_hidden_layers, encoder.config.layer_types = 28, ["full_attention"] * 28
    parts["vae"].bn.running_mean.uniform_(-0.5, 0.5)
    parts["vae"].bn.running_var.uniform_(0.5, 2.5)
    for name, part in parts.items():
        for weight in part.parameters():
            if weight.dim() == 1:
                weight.add_(torch.randn_like(weight) * 0.1)
        part.bfloat16()
        (args.folder / name).mkdir(parents=True, exist_ok=True)
        (args.folder / name / "config.json").write_text(json.dumps(configs[name]))
        save_file({key: value.clone() for key, value in part.state_dict().items()}, args.folder / name / weights_file(name))
        part.float()
    # The round trip through bf16 must not touch the rotary frequencies, which no file holds.
    encoder.rotary_emb = type(encoder.rotary_emb)(encoder.config)
    shutil.copytree(args.model / "tokenizer", args.folder / "tokenizer", dirs_exist_ok=True)
    paint(parts, args.folder, args.template, args.folder, 512, 256)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("template", type=Path)
    parser.add_argument("job", choices=["tiny", "wide"])
    parser.add_argument("model", type=Path)
    parser.add_argument("configs", type=Path, nargs="?")
    parser.add_argument("folder", type=Path, nargs="?")
    arguments = parser.parse_args()
    {"tiny": tiny, "wide": wide}[arguments.job](arguments)
