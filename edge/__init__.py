"""What runs on the boat: cameras, navigation, detection, counting and feeding."""

import os

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
