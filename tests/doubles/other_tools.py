"""Small result files in the formats of other tools, with made-up figures."""

import json

HEADER = "model,batch_size,sequence_length,result\r\n"
TIMES = HEADER + "bert-base-uncased,8,128,0.0720\r\nbert-base-uncased,8,1024,N/A\r\nx/y,1,8,3.5\r\n"
MEMORY = HEADER + "bert-base-uncased,8,128,1290\r\nbert-base-uncased,8,1024,None\r\nx/z,1,8,64\r\n"
ENVIRONMENT = (
    "transformers_version,4.30.1\r\nframework,PyTorch\r\nuse_torchscript,False\r\n"
    "framework_version,2.0.1\r\ncpu,x86_64\r\ndate,2023-06-01\r\ntime,09:10:11.5\r\nfp16,False\r\n"
    "cpu_ram_mb,16000\r\nuse_gpu,False\r\nuse_tpu,False\r\n"
)
TIMM_NAME = "benchmark-infer-amp-nchw-pt240-cu124-rtx4090.csv"
TIMM = (
    "model,infer_img_size,infer_samples_per_sec,infer_step_time,infer_batch_size,param_count\n"
    "resnet18,224,51200.5,20.125,1024.0,11.69\n"
    "resnet18,288,25600.0,40.25,1024.0,11.69\n"
    "huge_net,448,,,,631.67\n"
)


def pytest_json(*benchmarks, **stats):
    stats = {"min": 0.9, "max": 4.0, "mean": 2.0, "median": 1.1, "rounds": 3} | stats
    common = {"group": None, "params": None, "stats": stats | {"iqr_outliers": 0}}
    return json.dumps(
        {
            "machine_info": {"cpu": {"brand": "A CPU"}, "python_version": "3.9.1"},
            "commit_info": {"id": "unversioned", "dirty": False},
            "benchmarks": [common | benchmark for benchmark in benchmarks],
        }
    )


def optimum_config(scenario=None, **backend):
    return {
        "backend": {"name": "pytorch", "model": "org/net", "device": "cuda"} | backend,
        "scenario": scenario or {"input_shapes": {"batch_size": 2, "sequence_length": 16}},
        "environment": {"gpu": ["T4", "T4"], "gpu_vram_mb": 2**35, "cpu_ram_mb": 8000.5},
    }


def optimum_section(*values, **more):
    latency = {"unit": "s", "values": values, "mean": sum(values) / len(values), "stdev_": 50.0}
    return {"latency": latency, "memory": None, "throughput": None} | more


def optimum_json(config=None, **report):
    report = report or {"forward": optimum_section(1.0, 2.0, 6.0)}
    return json.dumps({"config": config or optimum_config(), "report": report})
