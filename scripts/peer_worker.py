"""Times Ultralytics' exports for benchmark_speed.py. It runs in an environment of its own, and is no part of crabmap.

It takes a work folder, prints a line of JSON with the exports' names, and then answers each name on standard input with
a line of JSON: the milliseconds that Ultralytics itself reports for each frame in frames.npy.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

os.chdir(sys.argv[1])
answers = os.fdopen(os.dup(1), "w", buffering=1)
untrained = "--untrained" in sys.argv
os.dup2(os.open("peers.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
os.dup2(1, 2)
# Nothing is installed or reported, and nothing is downloaded but the weights.
os.environ.update(YOLO_AUTOINSTALL="0", YOLO_OFFLINE="1", YOLO_CONFIG_DIR=str(Path.cwd()), ORT_DISABLE_TELEMETRY="1")
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1")

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import openvino  # noqa: E402
import torch  # noqa: E402
import ultralytics  # noqa: E402

SIZE_PX = [384, 640]
# Random weights would give many boxes to suppress. With none, the peers are quicker than they would be trained.
PREDICT = {"imgsz": SIZE_PX, "verbose": False, "conf": 1.0 if untrained else 0.25}
NETWORKS = {"YOLO11n": ("yolo11n", {}), "YOLO26n": ("yolo26n", {}), "YOLO26n, NMS-free": ("yolo26n", {"nms": False})}
EXPORTS = {
    "onnxruntime-fp32": (".onnx", {"format": "onnx"}),
    "openvino": ("_openvino_model", {"format": "openvino"}),
    "openvino-int8": ("_int8_openvino_model", {"format": "openvino", "quantize": 8, "data": "frames.yaml"}),
}


def network(stem: str, frames: np.ndarray) -> Any:
    if not untrained:
        return ultralytics.YOLO(f"{stem}.pt")
    model = ultralytics.YOLO(f"{stem}.yaml")
    # Batch norms that fit the frames give activations of the usual size, which INT8 needs.
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.model.train()(torch.from_numpy(cv2.dnn.blobFromImages(list(frames[::8]), 1 / 255, SIZE_PX[::-1])))
    model.model.eval()
    return model


def exported(name: str, export: str, frames: np.ndarray) -> str:
    stem, options = NETWORKS[name]
    suffix, how = EXPORTS[export]
    kept = Path(f"{stem}-{len(options)}-{'untrained' if untrained else 'coco'}{suffix}")
    if not kept.exists():
        shutil.move(network(stem, frames).export(imgsz=SIZE_PX, **options, **how), kept)
    return str(kept)


def loaded(path: str, frame: np.ndarray, precision: str | None = None) -> Any:
    """OpenVINO takes bfloat16 by itself where the processor has it, unless it is told a precision."""
    usual = openvino.Core.compile_model
    settings = {"INFERENCE_PRECISION_HINT": precision} if precision else {}
    openvino.Core.compile_model = lambda *a, config, **k: usual(*a, config=config | settings, **k)
    model = ultralytics.YOLO(path, task="detect")
    model.predict(frame, **PREDICT)
    openvino.Core.compile_model = usual
    return model


frames = np.load("frames.npy")
Path("images").mkdir(exist_ok=True)
for index, frame in enumerate(frames[::4]):
    cv2.imwrite(f"images/{index}.jpg", frame)
Path("frames.yaml").write_text(json.dumps({"path": str(Path.cwd()), "train": "images", "val": "images", "nc": 80}))
models = {}
for name in NETWORKS:
    models |= {f"{name}, {export}": loaded(exported(name, export, frames), frames[0]) for export in EXPORTS}
    models[f"{name}, openvino-fp32"] = loaded(exported(name, "openvino", frames), frames[0], "f32")
print(json.dumps({"version": ultralytics.__version__, "names": list(models)}), file=answers)
for line in sys.stdin:
    results = (models[line.strip()].predict(frame, **PREDICT)[0] for frame in np.load("frames.npy"))
    print(json.dumps([result.speed for result in results]), file=answers)
