"""Records what transformers hears in one of Piper's reference sentences."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from transformers import WhisperForConditionalGeneration, WhisperProcessor

MODEL = "openai/whisper-base.en"
here = Path(__file__).parent
spoken = load_file(here.parent / "speech/piper.safetensors")["en_US-john-medium"]
count = len(spoken) * 16000 // 22050
samples = (np.fft.irfft(np.fft.rfft(spoken), count) * count / len(spoken)).astype(np.float32)

processor, model = WhisperProcessor.from_pretrained(MODEL), WhisperForConditionalGeneration.from_pretrained(MODEL)
features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
hints = processor.get_prompt_ids("Dovrek, Nim.", return_tensors="pt")
start = [model.config.decoder_start_token_id, model.generation_config.no_timestamps_token_id]
logits = model(features, decoder_input_ids=hints.new_tensor([[*hints, *start]])).logits[0, -1, :4096]
tokens = model.generate(features, prompt_ids=hints)[0]
print(processor.decode(tokens))
reference = {"samples": samples, "logits": logits.detach().numpy(), "tokens": tokens.numpy().astype(np.uint32)}
save_file(reference, here / "whisper.safetensors")
