"""The SAM example, on a tiny model with random weights."""

import runpy
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

EXAMPLE = Path(__file__).parents[2] / "examples" / "sam_ellipse.py"


def tiny_sam():
    frame = {"image_size": 64, "patch_size": 8}
    vision = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_dim": 16}
    config = transformers.SamConfig(
        vision_config=frame | vision | {"output_channels": 32, "num_pos_feats": 16},
        prompt_encoder_config=frame | {"hidden_size": 32},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 16, "iou_head_hidden_dim": 8},
    )
    torch.manual_seed(0)
    return transformers.SamModel(config)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")
def test_every_variant_is_scored_and_embeddings_are_cached(tmp_path, capsys):
    tiny_sam().save_pretrained(tmp_path / "sam")
    rows, cols = np.ogrid[:40, :48]
    for folder, value in ("images", 200), ("masks", 1):
        (tmp_path / folder).mkdir()
        for radius in 9, 12:
            disc = np.hypot(rows - 20, cols - 22) < radius
            iio.imwrite(tmp_path / folder / f"{radius}.png", np.uint8(value) * disc)
    main = runpy.run_path(str(EXAMPLE))["main"]
    places = [str(tmp_path), f"--model={tmp_path / 'sam'}", f"--cache={tmp_path / 'cache'}"]
    tables = []
    for _ in range(2):
        main([*places, "--train=1", "--test=1", "--epochs=1"])
        tables.append(capsys.readouterr().out.splitlines()[2:])
    assert tables[0] == tables[1]
    assert len(list((tmp_path / "cache").iterdir())) == 3
    dice = np.array([line.split()[-6::3] for line in tables[0]], float)
    assert dice.shape == (8, 2)
    assert ((dice >= 0) & (dice <= 1)).all()
