import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

from fvpipe.arrays import unit_rows
from fvpipe.encoders.network import Network
from fvpipe.encoders.recipes import encoder_from_table, encoder_to_table, find_encoder
from fvpipe.encoders.runtimes import Exported, load_runtime
from fvpipe.errors import FvpipeError
from fvpipe.files.objects import flatten, restore
from fvpipe.pretrained import Pretrained

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")

READINGS = {
    "dinov2": lambda net, x: net(x).pooler_output,
    "classifier": lambda net, x: net(x).last_hidden_state[:, 0],
    "resnet": lambda net, x: net(x).pooler_output.flatten(1),
    "unpooled": lambda net, x: net(x).last_hidden_state.mean((2, 3)),
    "clip": lambda net, x: net(torch.tensor([[2, 3]]), x).image_embeds,
    "siglip": lambda net, x: net(torch.tensor([[2, 3]]), x).image_embeds,
}


def by_transformers(folder, pictures, **options):
    prepare = transformers.AutoImageProcessor.from_pretrained(folder)
    values = prepare(list(map(Image.fromarray, pictures)), return_tensors="pt", **options)
    network = transformers.AutoModel.from_pretrained(folder)
    return unit_rows(READINGS[folder.name](network, values["pixel_values"]).detach().numpy())


def network(folder, **settings):
    return Network(Pretrained(str(folder)), **settings)


@pytest.mark.parametrize("kind", READINGS)
def test_a_network_sees_the_whole_frame(tiny, pictures, kind):
    whole = {"size": {"height": 32, "width": 32}, "do_center_crop": False}
    expected = by_transformers(tiny(kind), pictures, **whole)
    encoder = network(tiny(kind), precision="float32")
    assert encoder.size == expected.shape[1]
    np.testing.assert_allclose(encoder.transform(pictures), expected, atol=2e-5)
    assert isinstance(encoder._loaded(), Exported)


def test_format_1_keeps_the_centre_crop(tiny, pictures):
    encoder = Network.of_format_1(str(tiny("dinov2")), 2048)
    assert encoder.size == 32
    expected = by_transformers(tiny("dinov2"), pictures)
    np.testing.assert_allclose(encoder.transform(pictures), expected, atol=1e-6)


def test_format_1_through_a_random_pooler_is_refused(tiny, pictures):
    with pytest.raises(FvpipeError, match=r"lacks .*pooler"):
        Network.of_format_1(str(tiny("classifier")), 2048).transform(pictures)


def test_a_weight_that_the_file_lacks_is_never_used(tiny, pictures, tmp_path):
    folder = shutil.copytree(tiny("dinov2"), tmp_path / "net")
    config = json.loads((folder / "config.json").read_text())
    deeper = {k: v for k, v in config.items() if not k.startswith(("out_", "stage"))}
    (folder / "config.json").write_text(json.dumps(deeper | {"num_hidden_layers": 2}))
    with pytest.raises(FvpipeError, match=r'net": its file lacks "encoder\.layer\.1'):
        network(folder).transform(pictures)


@pytest.mark.parametrize(("kind", "cause"), [("bert", "one vector"), ("masked", "random")])
def test_a_model_that_cannot_serve_is_refused_by_name(tiny, pictures, kind, cause):
    with pytest.raises(FvpipeError, match=f'{kind}".*{cause}'):
        network(tiny(kind)).transform(pictures)


def test_a_vector_does_not_depend_on_its_batch(tiny, pictures):
    encoder = network(tiny("dinov2"))
    alone = np.concatenate([encoder.transform([picture]) for picture in pictures])
    np.testing.assert_allclose(encoder.transform(pictures * 6)[-3:], alone, atol=1e-6)


def test_a_higher_resolution_is_honoured(tiny, pictures):
    prepare = transformers.AutoImageProcessor.from_pretrained(tiny("classifier"))
    values = prepare(
        pictures, size={"height": 48, "width": 48}, do_center_crop=False, return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(tiny("classifier"))(
        **values, interpolate_pos_encoding=True
    ).last_hidden_state
    found = network(tiny("classifier"), resolution=48, precision="float32").transform(pictures)
    np.testing.assert_allclose(found, unit_rows(states[:, 0].detach().numpy()), atol=2e-5)


def test_a_callers_threads_are_left_alone(tiny, pictures, monkeypatch):
    calls = []
    monkeypatch.setattr(torch, "set_num_threads", calls.append)
    network(tiny("dinov2"), resolution=16).transform(pictures)
    assert not calls


def test_a_stored_network_names_no_path_and_is_found_by_content(tiny, pictures, tmp_path):
    encoder = find_encoder(f"deep:{tiny('dinov2')}").pinned()
    tree, table = flatten(encoder, {}), encoder_to_table(encoder)
    assert str(tiny("dinov2").parent) not in json.dumps([tree, table])
    moved = shutil.copytree(tiny("dinov2"), tmp_path / "renamed")
    for stored in (restore(tree, {}), encoder_from_table(table, "")):
        found = stored.located([tiny("resnet"), moved])
        np.testing.assert_array_equal(found.transform(pictures), encoder.transform(pictures))


def test_int8_is_near_float32_and_known_apart_from_it(tiny, pictures):
    exact, quick = (network(tiny("dinov2"), precision=p).pinned() for p in ("float32", "int8"))
    errors = np.linalg.norm(exact.transform(pictures) - quick.transform(pictures), axis=1)
    assert errors.min() > 1e-4 and errors.max() < 0.03
    assert flatten(exact, {}) != flatten(quick, {})
    assert (quick.transform(pictures)[1] == quick.transform(pictures[1:2])).all()


@pytest.mark.parametrize(
    ("name", "instructions", "device", "precision"),
    [
        ("facebook/dinov2-small", True, "cpu", "int8"),
        ("facebook/dinov2-small", False, "cpu", "float32"),
        ("facebook/dinov2-small", True, "cuda", "float32"),
        ("lab/net", True, "cpu", "float32"),
    ],
)
def test_int8_is_the_default_only_where_it_is_known_to_pay(
    monkeypatch, name, instructions, device, precision
):
    monkeypatch.setattr("fvpipe.encoders.network.has_8_bit_products", lambda: instructions)
    monkeypatch.setattr("fvpipe.encoders.network.device", lambda: device)
    pinned = Network(Pretrained(name, "0" * 40), n_dims=384).pinned()
    assert (pinned.precision, pinned.one_process) == (precision, device == "cuda")


def test_a_network_that_has_run_once_needs_no_torch(tiny, pictures):
    expected = network(tiny("dinov2")).transform(pictures[:1])
    script = """
import json, os, sys, numpy
from fvpipe.encoders.recipes import find_encoder
vectors = find_encoder(sys.argv[1]).pinned().transform([numpy.uint8(json.load(sys.stdin))])
print(json.dumps([vectors.tolist(), "torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"]]))
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script, f"deep:{tiny('dinov2')}"],
        input=json.dumps(pictures[0].tolist()).encode(),
    )
    assert json.loads(output) == [expected.tolist(), False, "1"]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FVPIPE_CACHE", str(tmp_path / "cache"))
    load_runtime.cache_clear()
    yield tmp_path / "cache"
    load_runtime.cache_clear()


def test_a_damaged_export_is_made_again(tiny, pictures, empty_cache):
    expected = network(tiny("dinov2")).transform(pictures)
    (kept,) = empty_cache.glob("networks/*.zip")
    content = bytearray(kept.read_bytes())
    content[len(content) // 2] ^= 0x40
    kept.write_bytes(content)
    load_runtime.cache_clear()
    assert (network(tiny("dinov2")).transform(pictures) == expected).all()
    assert zipfile.ZipFile(kept).testzip() is None


def test_torch_runs_what_cannot_be_exported(tiny, pictures, empty_cache, monkeypatch):
    empty_cache.touch()  # nor can a cache folder be made
    expected = network(tiny("dinov2")).transform(pictures)
    load_runtime.cache_clear()
    monkeypatch.setattr("fvpipe.encoders.export.MOST_WEIGHTS", 0)
    np.testing.assert_allclose(network(tiny("dinov2")).transform(pictures), expected, atol=2e-5)
    with pytest.raises(FvpipeError, match="does not keep its vectors in int8"):
        network(tiny("dinov2"), precision="int8").transform(pictures)


def test_patch_vectors_show_where_a_direction_is_supported(tiny):
    encoder, scene = network(tiny("dinov2")), Image.new("RGB", (140, 70), "blue")
    scene.paste("red", (85, 0, 135, 30))
    red, blue = encoder.transform([Image.new("RGB", (9, 9), name) for name in ("red", "blue")])
    support = encoder.patch_vectors(scene) @ (red - blue)
    assert support[1, 5] == pytest.approx(1 - red @ blue, abs=1e-4)
    np.testing.assert_allclose(support[:, :3], red @ blue - 1, atol=1e-4)
