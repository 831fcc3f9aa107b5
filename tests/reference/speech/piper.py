"""Records what ONNX Runtime makes of one sentence with the noise off: piper.py FOLDER_OF_VOICES"""

import json
import sys
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from safetensors.numpy import save_file

PHONEMES = "ðə ɹˈəʊp snˈaps!"


def samples(model: Path) -> np.ndarray:
    table = json.loads(model.with_suffix(".onnx.json").read_text())["phoneme_id_map"]
    ids = [n for symbol in "^" + PHONEMES for n in table[symbol] + table["_"]] + table["$"]
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.array([0, 1, 0], np.float32)}
    return InferenceSession(model).run(None, inputs)[0].flatten()


voices = {model.stem: samples(model) for model in Path(sys.argv[1]).rglob("*.onnx")}
save_file(voices, Path(__file__).with_name("piper.safetensors"))
