"""What both comparisons share: diffusers' own pipeline, run as Talewright runs SDXS."""

from pathlib import Path

import torch
from diffusers import AutoencoderTiny, EulerDiscreteScheduler, StableDiffusionPipeline, UNet2DConditionModel
from PIL import Image
from safetensors.torch import load_file
from transformers import CLIPTextModel, CLIPTokenizer, ViTForImageClassification, ViTImageProcessor

HERE = Path(__file__).parent
NOISE = HERE / "noise.safetensors"

torch.set_grad_enabled(False)


def load_painter(folder: Path) -> StableDiffusionPipeline:
    """Loads every tensor strictly, except those of the unused TAESD encoder."""
    unet = UNet2DConditionModel.from_config(UNet2DConditionModel.load_config(folder / "unet"))
    unet.load_state_dict(load_file(folder / "unet/diffusion_pytorch_model.safetensors"))
    vae = AutoencoderTiny.from_config(AutoencoderTiny.load_config(folder / "vae"))
    tensors = load_file(folder / "vae/diffusion_pytorch_model.safetensors")
    vae.decoder.load_state_dict({k.removeprefix("decoder."): v for k, v in tensors.items() if "decoder." in k})
    return StableDiffusionPipeline(
        vae=vae.eval(),
        unet=unet.eval(),
        text_encoder=CLIPTextModel.from_pretrained(folder / "text_encoder"),
        tokenizer=CLIPTokenizer.from_pretrained(folder / "tokenizer", model_max_length=77, split_special_tokens=True),
        scheduler=EulerDiscreteScheduler.from_pretrained(folder / "scheduler"),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def paint(pipeline: StableDiffusionPipeline, chunks: list[str]) -> Image.Image:
    """The prompt comes already cut, so that Talewright's choice of cuts is checked and not copied."""
    assert all(len(pipeline.tokenizer(chunk).input_ids) <= 77 for chunk in chunks), "a chunk is too long"
    encoded = [pipeline.encode_prompt(chunk, pipeline.device, 1, False)[0] for chunk in chunks]
    return pipeline(
        prompt_embeds=torch.cat(encoded, dim=1),
        latents=load_file(NOISE)["noise"].to(pipeline.dtype),
        width=512,
        height=256,
        num_inference_steps=1,
        guidance_scale=0,
    ).images[0]


def classify(folder: Path, picture: Image.Image) -> list[float]:
    inputs = ViTImageProcessor.from_pretrained(folder)(picture, return_tensors="pt")
    return ViTForImageClassification.from_pretrained(folder)(**inputs).logits[0].softmax(0).tolist()
