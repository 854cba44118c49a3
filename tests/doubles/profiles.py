"""What holds for every profile, on either framework."""

import json

import pytest

# The encoder's GFLOPs in the DeFormer paper: the task, its cached segment, BERT, and ebert.
DEFORMER = [("squad_v1.1", 2, 58.13, 17.99), ("mnli", 1, 20.92, 9.46), ("qqp", 2, 17.36, 9.74)]
BERT_BASE = {
    "attention_projection": 7_247_757_312,
    "attention_scores": 301_989_888,
    "attention_context": 301_989_888,
    "ffn_matmul": 14_495_514_624,
}
QUICK = {"iterations": 1, "profile": {"flops": True}}


def sound(case):
    """The case, once its groups and the rows of its tree are seen to add up."""
    assert case.status == "ok", case.log
    assert [w.message for w in case.warnings if w.code == "profile_failed"] == [], case.log
    flops, root = case.flops, case.layers[0]
    assert sum(flops.groups.values()) == flops.total + flops.elementwise
    assert (root.flops, root.elementwise) == (flops.total, flops.elementwise)
    assert case.parameters in (None, root.parameters)
    for parent in case.layers:
        below = children(case, parent)
        for figure in ("parameters", "flops", "forward_s", "backward_s", "memory_bytes"):
            own = getattr(parent, figure) or 0
            assert sum(getattr(child, figure) or 0 for child in below) <= own + 1e-9
    return case


def children(case, parent):
    start = f"{parent.name}." if parent.name else ""
    return [r for r in case.layers if r.depth == parent.depth + 1 and r.name.startswith(start)]


def row(case, name):
    (found,) = (layer for layer in case.layers if layer.name == name)
    return found


def products(case):
    return {name: case.flops.groups[name] for name in BERT_BASE}


def transformer(tokens, width, inner, *, blocks, attentions=None, kv_width=None, gated=False):
    """The matrix products of a transformer whose sequences all have one length."""
    attentions = attentions or blocks
    return {
        "attention_projection": attentions * 4 * tokens * width * (width + (kv_width or width)),
        "attention_scores": attentions * 2 * tokens * tokens * width,
        "attention_context": attentions * 2 * tokens * tokens * width,
        "ffn_matmul": blocks * (6 if gated else 4) * tokens * width * inner,
    }


def check_parts(case):
    parts, root = case.breakdown, case.layers[0]
    passes_s = parts.forward_s + (parts.backward_s or 0)
    assert passes_s + (parts.optimizer_s or 0) + parts.remainder_s == pytest.approx(parts.step_s)
    assert parts.remainder_s > 0
    assert (root.forward_s, root.backward_s) == pytest.approx((parts.forward_s, parts.backward_s))
    groups = parts.groups.values()
    assert sum(group.time_s for group in groups) == pytest.approx(passes_s)
    assert sum(group.parameters for group in groups) == root.parameters
    assert sum(group.memory_bytes for group in groups) == root.memory_bytes
    times = [operator.time_s for operator in parts.operators]
    assert times == sorted(times, reverse=True)


def read_trace(path):
    """The names of its spans, once it is seen to be in the Trace Event format."""
    trace = json.loads(path.read_text())
    assert set(trace) == {"traceEvents", "displayTimeUnit"}
    assert all({"ph", "name", "pid"} <= set(event) for event in trace["traceEvents"])
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert all(span["ts"] >= 0 and span["dur"] >= 0 and "tid" in span for span in spans)
    return [span["name"] for span in spans]


def codes(case):
    return {warning.code for warning in case.warnings}
