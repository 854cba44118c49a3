"""The private parts of keras-hub that have no public counterpart."""

from benchtui.worker.runtimes.internals import Attribute, Library, Private

_HUB = Library("keras_hub", tested="0.32")

# The public from_preset() takes no config of ours, and drops some keys of those that it reads.
_TRANSFORMERS, _TIMM = "keras_hub.src.utils.transformers", "keras_hub.src.utils.timm"
GPT2_ARGUMENTS = Private(_HUB, f"{_TRANSFORMERS}.convert_gpt2:convert_backbone_config", "GPT-2")
VIT_ARGUMENTS = Private(_HUB, f"{_TRANSFORMERS}.convert_vit:convert_backbone_config", "ViT")
RESNET_ARGUMENTS = Private(_HUB, f"{_TIMM}.convert_resnet:convert_backbone_config", "ResNet")
MOBILENET_ARGUMENTS = Private(
    _HUB, f"{_TIMM}.convert_mobilenet:convert_backbone_config", "MobileNet"
)

_WEIGHTS = "this model's pretrained weights"
LOAD_BART = Private(_HUB, f"{_TRANSFORMERS}.convert_bart:convert_weights", _WEIGHTS)
LOAD_GPT2 = Private(_HUB, f"{_TRANSFORMERS}.convert_gpt2:convert_weights", _WEIGHTS)
LOAD_LLAMA = Private(_HUB, f"{_TRANSFORMERS}.convert_llama3:convert_weights", _WEIGHTS)
LOAD_QWEN2 = Private(_HUB, f"{_TRANSFORMERS}.convert_qwen:convert_weights", _WEIGHTS)
LOAD_QWEN3 = Private(_HUB, f"{_TRANSFORMERS}.convert_qwen3:convert_weights", _WEIGHTS)
LOAD_VIT = Private(_HUB, f"{_TRANSFORMERS}.convert_vit:convert_weights", _WEIGHTS)
LOAD_MOBILENET = Private(_HUB, f"{_TIMM}.convert_mobilenet:convert_weights", _WEIGHTS)
LOAD_RESNET = Private(_HUB, f"{_TIMM}.convert_resnet:convert_weights", _WEIGHTS)

# The parts of a TransformerEncoder.
BLOCK_ATTENTION = Attribute(_HUB, "_self_attention_layer", _WEIGHTS)
BLOCK_ATTENTION_NORM = Attribute(_HUB, "_self_attention_layer_norm", _WEIGHTS)
BLOCK_EXPAND = Attribute(_HUB, "_feedforward_intermediate_dense", _WEIGHTS)
BLOCK_CONTRACT = Attribute(_HUB, "_feedforward_output_dense", _WEIGHTS)
BLOCK_OUTPUT_NORM = Attribute(_HUB, "_feedforward_layer_norm", _WEIGHTS)

# The backbone looks its layer's class up in this module.
T5_MODULE = Private(_HUB, "keras_hub.src.models.t5.t5_backbone", "T5")
T5_LAYER = Attribute(_HUB, "T5TransformerLayer", "T5")
T5_LOGITS = Attribute(_HUB, "_logits", "T5 with no cache")
