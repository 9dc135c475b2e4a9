"""`local`: SmolLM2-360M-Instruct on onnxruntime."""
