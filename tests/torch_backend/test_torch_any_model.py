"""One model of each kind that reads more than plain text, with only its config to go by."""

import json

import pytest
from small_data import clips, images

STACK = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
TEXT = {**STACK, "vocab_size": 512, "num_key_value_heads": 2}
VISION = {**STACK, "image_size": 32, "patch_size": 16}
CONFIGS = {
    "Mamba2ForCausalLM": {
        "model_type": "mamba2",
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "vocab_size": 512,
        "chunk_size": 16,
        "head_dim": 16,
        "num_heads": 4,
        "n_groups": 1,
        "state_size": 8,
        "time_step_limit": [0.0, {"__float__": "Infinity"}],
    },
    "Qwen2AudioForConditionalGeneration": {
        "model_type": "qwen2_audio",
        "audio_token_index": 500,
        "audio_config": {
            "d_model": 32,
            "encoder_ffn_dim": 64,
            "encoder_layers": 2,
            "encoder_attention_heads": 4,
            "max_source_positions": 50,
        },
        "text_config": {"model_type": "qwen2", **TEXT},
    },
    "Qwen3_5ForConditionalGeneration": {
        "model_type": "qwen3_5",
        "image_token_id": 17,
        "video_token_id": 18,
        "vision_start_token_id": 19,
        "vision_end_token_id": 20,
        "text_config": {
            **TEXT,
            "head_dim": 32,
            "layer_types": ["linear_attention", "full_attention"],
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "rope_parameters": {
                "mrope_section": [2, 1, 1],
                "rope_type": "default",
                "rope_theta": 1e4,
            },
        },
        "vision_config": {
            "depth": 1,
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 4,
            "out_hidden_size": 32,
        },
    },
    "Gemma3ForConditionalGeneration": {
        "model_type": "gemma3",
        "mm_tokens_per_image": 4,
        "image_token_index": 17,
        "text_config": {**TEXT, "head_dim": 8},
        "vision_config": {**VISION, "vision_use_head": False},
    },
    "CLIPModel": {
        "model_type": "clip",
        "text_config": {**STACK, "vocab_size": 512},
        "vision_config": VISION,
    },
    "VideoMAEForVideoClassification": {"model_type": "videomae", **VISION, "num_frames": 4},
    "YolosForObjectDetection": {"model_type": "yolos", **VISION, "image_size": [64, 96]},
    "DebertaV2ForMaskedLM": {
        "model_type": "deberta-v2",
        **STACK,
        "vocab_size": 512,
        "relative_attention": True,
        "position_biased_input": False,
    },
    "LayoutLMv3ForTokenClassification": {
        "model_type": "layoutlmv3",
        **STACK,
        "hidden_size": 48,
        "coordinate_size": 8,
        "shape_size": 8,
        "vocab_size": 512,
    },
    "InformerForPrediction": {
        "model_type": "informer",
        "prediction_length": 8,
        "num_time_features": 1,
    },
    "PatchTSTForClassification": {"model_type": "patchtst", "num_targets": 3},
    "ASTForAudioClassification": {
        "model_type": "audio-spectrogram-transformer",
        **STACK,
        "max_length": 100,
    },
    "MoonshineForConditionalGeneration": {
        "model_type": "moonshine",
        "hidden_size": 64,
        "intermediate_size": 64,
        "vocab_size": 512,
        "encoder_num_hidden_layers": 1,
        "decoder_num_hidden_layers": 1,
    },
    "ViTForMaskedImageModeling": {"model_type": "vit", **VISION},
    "GLPNForDepthEstimation": {"model_type": "glpn", "depths": [1] * 4},
}
QWEN = "Qwen3_5ForConditionalGeneration"


@pytest.fixture
def from_config(measure, tmp_path, cached_peaks):
    def from_config(name, status="ok", **keys):
        (tmp_path / name).mkdir(exist_ok=True)
        config = CONFIGS[name] | {"architectures": [name]}
        (tmp_path / name / "config.json").write_text(json.dumps(config))
        usual = {"sequence_length": 32, "iterations": 1, "profile": {"flops": True}}
        case = measure(model=f"hf:./{name}", **usual | keys)
        assert case.status == status, f"{case.reason}\n{case.log}"
        return case

    return from_config


def said(case):
    return {warning.code: warning.message for warning in case.warnings}


@pytest.mark.parametrize(
    ("name", "flops"),
    [
        ("Mamba2ForCausalLM", 2_307_840),
        ("Qwen2AudioForConditionalGeneration", 7_584_768),
        ("VideoMAEForVideoClassification", 1_065_088),
    ],
)
def test_all_of_the_model_runs(from_config, name, flops):
    case = from_config(name)
    assert case.flops.total == flops
    assert "parts_unused" not in said(case)


@pytest.mark.parametrize("name", list(CONFIGS)[:-1])
def test_each_kind_trains_with_its_own_loss(from_config, name):
    case = from_config(name, mode="train", batch_size=2, profile={})
    assert not said(case).keys() & {"generic_loss", "non_finite"}


def test_a_head_that_gets_no_labels_says_so(from_config):
    case = from_config("GLPNForDepthEstimation", mode="train", image_size=32, profile={})
    assert "GLPNForDepthEstimation gave no loss" in said(case)["generic_loss"]


def test_a_chat_model_generates_with_an_image_and_from_text_alone(from_config):
    keys = {"mode": "generate", "new_tokens": 2}
    both, alone = from_config(QWEN, **keys), from_config(QWEN, inputs="text", **keys)
    # 14 by 14 patches, merged in fours, and a token at each end.
    assert (both.config["inputs"], both.config["sequence_length"]) == ("text+image", 49 + 2 + 32)
    assert "length_changed" in said(both) and "parts_unused" not in said(both)
    assert (alone.config["sequence_length"], "image_size" in alone.config) == (32, False)
    assert "model.visual" in said(alone)["parts_unused"]


def test_it_reads_video_and_refuses_what_it_cannot(from_config):
    case = from_config(QWEN, inputs="text+video", image_size=64, sequence_length=99, profile={})
    assert (case.config["inputs"], case.config["sequence_length"]) == ("text+video", 99)
    assert "reads no audio" in from_config(QWEN, "unsupported", inputs="text+audio").reason


def test_the_users_media_go_into_the_text(from_config, tmp_path):
    assert from_config(QWEN, data=images(tmp_path), image_size=64, batch_size=2).data.items == 3
    case = from_config("Qwen2AudioForConditionalGeneration", data=clips(tmp_path), batch_size=2)
    assert (case.audio.duration_s, case.data.truncated) == (1, 2)


def test_sizes_are_the_models_own(from_config):
    assert from_config("YolosForObjectDetection", profile={}).config["image_size"] == "64x96"
    assert from_config("CLIPModel", sequence_length="auto").config["sequence_length"] == 77
    assert from_config("DebertaV2ForMaskedLM", sequence_length=600).config["sequence_length"] == 600


def test_random_audio_has_a_duration(from_config):
    case = from_config("MoonshineForConditionalGeneration", audio_seconds=2, batch_size=3)
    assert case.audio.duration_s == 2
    assert case.audio.real_time_factor == pytest.approx(case.latency.mean_s / 6)
    assert from_config("ASTForAudioClassification").audio.duration_s == 1


def test_a_models_own_error_comes_with_the_inputs_that_caused_it(from_config):
    case = from_config("GLPNForDepthEstimation", "failed", image_size=2)
    assert case.reason.startswith("GLPNForDepthEstimation failed on pixel_values [1, 3, 2, 2].")


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.parametrize(
    ("repo", "size"), [("facebook/dinov2-small", 224), ("facebook/detr-resnet-50", 800)]
)
def test_the_default_size_is_the_processors(measure, repo, size):
    case = measure(model=f"hf:{repo}", iterations=1)
    assert (case.status, case.config["image_size"]) == ("ok", size), case.reason
