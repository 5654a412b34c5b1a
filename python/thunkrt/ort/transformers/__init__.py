"""Of `onnxruntime.transformers`, only what running a model needs."""
