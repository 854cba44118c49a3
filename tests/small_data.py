"""Small models with a tokenizer whose tokens are words, and data for them. No network is needed."""

import json

import numpy as np
import soundfile
from PIL import Image

WORDS = ["[PAD]", "[UNK]", *(f"w{number}" for number in range(60))]
LENGTHS = [2, 9, 3, 12, 5, 4, 20, 6]
_SMALL = {"vocab_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "hidden_size": 16}
CONFIGS = {
    "bert": {**_SMALL, "intermediate_size": 16, "max_position_embeddings": 24},
    "llama": {**_SMALL, "intermediate_size": 16, "num_key_value_heads": 1},
    "t5": {
        "vocab_size": 64,
        "d_model": 16,
        "d_ff": 16,
        "d_kv": 8,
        "num_layers": 1,
        "num_heads": 2,
        "decoder_start_token_id": 0,
    },
    "wav2vec2": {
        **_SMALL,
        "intermediate_size": 16,
        "conv_dim": [8] * 7,
        "num_conv_pos_embedding_groups": 2,
        "architectures": ["Wav2Vec2ForCTC"],
    },
}


def text_model(folder, model_type="bert"):
    (place := folder / model_type).mkdir(exist_ok=True)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    files = {
        "config.json": {"model_type": model_type, **CONFIGS[model_type]},
        "tokenizer_config.json": {"tokenizer_class": "TokenizersBackend", "pad_token": "[PAD]"},
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        },
    }
    for name, table in files.items():
        (place / name).write_text(json.dumps(table))
    return f"hf:{place}"


def texts(folder, lengths=LENGTHS):
    path = folder / "texts.txt"
    path.write_text("\n".join(" ".join(WORDS[2 : 2 + length]) for length in lengths))
    return str(path)


def images(folder, count=3):
    (place := folder / "images").mkdir()
    for number in range(count):
        Image.new("RGB", (40 + 9 * number, 50), (number, 9, 9)).save(place / f"{number}.png")
    return str(place)


def clips(folder, seconds=(1, 2, 3)):
    (place := folder / "clips").mkdir()
    for length_s in seconds:
        stereo = np.random.default_rng(0).normal(0, 0.1, (22_050 * length_s, 2))
        soundfile.write(place / f"{length_s}.flac", stereo, 22_050)
    return str(place)
