"""DINOv2's small vision transformer (Oquab et al., 2023), as a verifier's network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate, layer_norm

DINOV2 = "facebook/dinov2-small"
CROP_PX = 168
CONTEXT = 1.6
_WIDTH = 384
_HEADS = 6
_DEPTH = 12
_PATCH_PX = 14
GRID_SIDE = CROP_PX // _PATCH_PX
TOKENS_SHAPE = (1 + GRID_SIDE * GRID_SIDE, _WIDTH)


def standardised(crops: Tensor) -> Tensor:
    """Standardise each crop by its own mean colour and contrast.

    That takes out a veil, a cast and the lamp's strength.
    """
    centred = crops - crops.mean((2, 3), keepdim=True)
    return centred / ((centred * centred).mean((1, 2, 3), keepdim=True).sqrt() + 0.01)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(_WIDTH, 1e-6)
        self.norm2 = nn.LayerNorm(_WIDTH, 1e-6)
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.mix = nn.Linear(_WIDTH, _WIDTH)
        self.fc1 = nn.Linear(_WIDTH, 4 * _WIDTH)
        self.fc2 = nn.Linear(4 * _WIDTH, _WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        count = int(tokens.shape[0])
        length = int(tokens.shape[1])
        heads = self.qkv(self.norm1(tokens)).reshape(count, length, 3 * _HEADS, -1).transpose(1, 2)
        queries, keys, values = heads.split(_HEADS, 1)
        attention = (queries * (_WIDTH // _HEADS) ** -0.5 @ keys.transpose(2, 3)).softmax(-1)
        tokens = tokens + self.mix((attention @ values).transpose(1, 2).reshape(count, length, _WIDTH))
        return tokens + self.fc2(gelu(self.fc1(self.norm2(tokens))))


class CropViT(nn.Module):
    """A vision transformer that turns RGB crops into their class token and patch tokens, each normalised."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, _WIDTH, _PATCH_PX, _PATCH_PX)
        self.places = nn.Parameter(torch.zeros(1, *TOKENS_SHAPE))
        self.blocks = nn.Sequential(*(_Block() for _ in range(_DEPTH)))

    def forward(self, crops: Tensor) -> Tensor:
        patches = self.patches(standardised(crops)).flatten(2).transpose(1, 2)
        tokens = torch.cat([0 * patches[:, :1], patches], 1) + self.places
        return layer_norm(self.blocks(tokens), (_WIDTH,), eps=1e-6)


def pretrained_vit() -> CropViT:
    """Download DINOv2's weights, and return the network with them.

    Each block's layer scale is folded into the layer before it.
    """
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    net = CropViT()
    file = load_file(hf_hub_download(DINOV2, "model.safetensors"))
    places = file["embeddings.position_embeddings"]
    grid = places[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
    grid = interpolate(grid, (GRID_SIDE, GRID_SIDE), mode="bicubic").flatten(2).transpose(1, 2)
    weights = {"places": torch.cat([places[:, :1] + file["embeddings.cls_token"], grid], 1)}
    for kind in ("weight", "bias"):
        weights[f"patches.{kind}"] = file[f"embeddings.patch_embeddings.projection.{kind}"]
        for index in range(_DEPTH):
            old = f"encoder.layer.{index}."
            new = f"blocks.{index}."
            parts = [file[f"{old}attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
            weights[f"{new}qkv.{kind}"] = torch.cat(parts)
            for ours, theirs in (("norm1", "norm1"), ("norm2", "norm2"), ("fc1", "mlp.fc1")):
                weights[f"{new}{ours}.{kind}"] = file[f"{old}{theirs}.{kind}"]
            for ours, theirs, number in (("mix", "attention.output.dense", 1), ("fc2", "mlp.fc2", 2)):
                scale = file[f"{old}layer_scale{number}.lambda1"]
                weights[f"{new}{ours}.{kind}"] = file[f"{old}{theirs}.{kind}"] * (
                    scale if kind == "bias" else scale[:, None]
                )
    net.load_state_dict(weights)
    return net.eval()
