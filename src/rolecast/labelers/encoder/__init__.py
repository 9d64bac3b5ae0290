"""The labeler that predicts targets, frames and roles from a pretrained encoder, with no parser.

Inference needs only NumPy and ONNX Runtime. All PyTorch code is in `training`.
"""
