"""Saves small PyTorch models with their outputs, for other runtimes' to be compared with."""

import json

import numpy as np

from benchtui.spec.tasks import TASKS

NEW_TOKENS = 5
_BERT = {
    "vocab_size": 50,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
_DISTILBERT = {"vocab_size": 50, "dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 32}
_ROBERTA = {**_BERT, "num_hidden_layers": 1, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
_GPT2 = {"vocab_size": 50, "n_embd": 16, "n_layer": 2, "n_head": 2}
_LLAMA = {**_BERT, "num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-2}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}
_T5 = {
    "vocab_size": 50,
    "d_model": 16,
    "d_kv": 4,
    "d_ff": 32,
    "num_layers": 2,
    "num_heads": 3,
    "decoder_start_token_id": 0,
}
_BART = {"vocab_size": 50, "d_model": 16} | {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 32}.items()
}
_VIT = {**_BERT, "image_size": 32, "patch_size": 8, "num_labels": 7}

# By name: a transformers class and its config.
MODELS = {
    "bert": ("BertForMaskedLM", _BERT),
    "bert-bare": ("BertModel", _BERT),
    "bert-span": ("BertForQuestionAnswering", _BERT),
    "bert-classes": ("BertForSequenceClassification", {**_BERT, "num_labels": 3}),
    "bert-choices": ("BertForMultipleChoice", _BERT),
    "bert-tokens": ("BertForTokenClassification", {**_BERT, "num_labels": 5}),
    "distilbert": ("DistilBertForMaskedLM", _DISTILBERT),
    "distilbert-bare": ("DistilBertModel", _DISTILBERT),
    "distilbert-classes": ("DistilBertForSequenceClassification", _DISTILBERT),
    "roberta": ("RobertaForMaskedLM", _ROBERTA),
    "roberta-classes": ("XLMRobertaForSequenceClassification", _ROBERTA),
    "gpt2": ("GPT2LMHeadModel", _GPT2),
    "gpt2-bare": ("GPT2Model", _GPT2),
    "llama": ("LlamaForCausalLM", _LLAMA),
    "llama-bare": ("LlamaModel", _LLAMA),
    "llama3": (
        "LlamaForCausalLM",
        {**_LLAMA, "tie_word_embeddings": True, "rope_parameters": _LLAMA3_ROPE},
    ),
    "qwen2": ("Qwen2ForCausalLM", _LLAMA),
    "qwen3": ("Qwen3ForCausalLM", {**_LLAMA, "head_dim": 8}),
    "t5": ("T5ForConditionalGeneration", _T5),
    "t5-gated": ("T5ForConditionalGeneration", {**_T5, "feed_forward_proj": "gated-gelu"}),
    "bart": ("BartForConditionalGeneration", _BART),
    "vit": ("ViTForImageClassification", _VIT),
    "vit-bare": ("ViTModel", _VIT),
    "resnet": ("ResNetForImageClassification", {"depths": [1], "hidden_sizes": [8]}),
}
TIMM_MODELS = (
    "resnet18",
    "resnet50",
    "densenet121",
    "mobilenetv3_large_100",
    "mobilenetv3_small_100",
)
LENGTH = 6
CHOICES = TASKS["race"].at_length(LENGTH)


def save_transformers(name, folder):
    import torch
    import transformers

    class_name, settings = MODELS[name]
    kind = getattr(transformers, class_name)
    model = kind(kind.config_class(**settings)).eval()
    # Fresh norms and biases are all alike, so a mix-up between them would not show.
    for parameter in model.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    model.save_pretrained(folder)

    facts = {"parameters": sum(p.numel() for p in model.parameters())}
    if model.main_input_name == "pixel_values":
        images = torch.randn(2, 3, 32, 32)
        return {**facts, "given": images.permute(0, 2, 3, 1), "output": _flat(model(images))}
    ids = torch.randint(3, 50, (CHOICES.labels if name == "bert-choices" else 2, LENGTH))
    batch = {"input_ids": ids}
    if name == "bert-choices":
        types = (torch.arange(LENGTH) >= CHOICES.segments[0]).long().expand_as(ids)
        batch = {"input_ids": ids[None], "token_type_ids": types[None]}
    if model.config.is_encoder_decoder:
        batch["decoder_input_ids"] = ids
    if model.can_generate():
        facts["tokens"], facts["last_logits"] = _greedy(model, ids)
    return {**facts, "given": ids, "output": _flat(model(**batch))}


def save_timm(name, folder):
    import safetensors.torch
    import timm
    import torch

    model = timm.create_model(name)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.add_(0.2 * torch.randn_like(parameter))
    images = torch.randn(2, 3, 64, 64)
    for _ in range(20):
        model(images)  # so that each BatchNorm has statistics of its own
    folder.mkdir(parents=True)
    safetensors.torch.save_model(model, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": name}))
    return {
        "parameters": sum(p.numel() for p in model.parameters()),
        "given": images.permute(0, 2, 3, 1),
        "output": model.eval()(images).flatten(),
    }


def _greedy(model, prompt):
    import torch

    has_encoder = model.config.is_encoder_decoder
    ids = torch.full((2, 1), model.config.decoder_start_token_id) if has_encoder else prompt
    for _ in range(NEW_TOKENS):
        output = model(prompt, decoder_input_ids=ids) if has_encoder else model(ids)
        logits = output.logits[:, -1:]
        ids = torch.cat([ids, logits.argmax(-1)], dim=1)
    return ids[:, -NEW_TOKENS:], logits


def _flat(output):
    import torch

    if "start_logits" in output:
        return torch.stack([output.start_logits, output.end_logits], dim=-1).flatten()
    keys = ["logits"] if "logits" in output else ["last_hidden_state", "pooler_output"]
    return torch.cat([output[key].flatten() for key in keys if key in output])


def save(name, folder):
    """Run in a torch worker."""
    import torch

    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    facts = (save_timm if name in TIMM_MODELS else save_transformers)(name, folder)
    np.savez(folder / "expected.npz", **facts)
