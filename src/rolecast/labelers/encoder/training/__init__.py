"""The PyTorch side of the encoder labeler: its modules, fine-tuning and ONNX export."""
