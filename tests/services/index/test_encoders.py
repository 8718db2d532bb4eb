import json
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from pathwood import (
    AlreadyExists,
    Client,
    FailedPrecondition,
    InvalidArgument,
    LimitExceeded,
    NotFound,
)
from pathwood.v1 import encoders_pb2
from pathwood_services.cli.main import main
from pathwood_services.jobs import sweeper
from tests.onnx_models import expected_vector, write_image_model, write_pair
from tests.samples import COLOURS, ids_of, picture
from tests.servers import InlineServer

PICTURES = {colour: picture(colour) for colour in COLOURS}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with InlineServer(tmp_path_factory.mktemp("encoders")) as running:
        yield running


@pytest.fixture
def client(shared):
    return shared.client


def filled(client, name):
    photos = client.create_collection(name, encoder=name)
    photos.upsert(list(PICTURES), images=list(PICTURES.values()))
    return photos


def with_own_vectors(client, name, **options):
    shop = client.create_collection(name, dimensions=6, **options)
    shop.upsert(list(PICTURES), [3 * expected_vector(each) for each in PICTURES.values()])
    return shop


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ({}, {}),
        ({"channels_last": True, "outputs": ["map"]}, {"image_pooling": "mean"}),
        ({"outputs": ["map"]}, {"image_pooling": "mean"}),
        ({"outputs": ["map", "tokens"]}, {"image_output": "tokens", "image_pooling": "mean"}),
        ({"outputs": ["tokens", "image_embeds"]}, {}),
        ({"outputs": ["logits"]}, {"image_output": "logits"}),
        ({"config": None, "side": 8}, {"mean": 0.5, "std": [0.5, 0.5, 0.5]}),
        ({"name": "onnx/net.onnx", "external": "weights.bin"}, {}),
    ],
)
def test_a_model_gives_the_vectors_worked_out_by_hand(client, name, tmp_path, model, options):
    added = client.encoders.add(name, write_image_model(tmp_path, **model), **options)
    assert (added.dimensions, added.reads_text) == (6, False)
    photos = filled(client, name)
    assert photos.get("red")[0].vector == pytest.approx(expected_vector(PICTURES["red"]), abs=0.01)
    assert photos.search(image=picture("blue", seed=1))[0].id == "blue"


@pytest.mark.parametrize("joined", [False, True])
def test_a_pair_searches_by_words(client, name, tmp_path, joined):
    assert client.encoders.add(name, write_pair(tmp_path, joined=joined)).reads_text
    photos = filled(client, name)
    for colour in COLOURS:
        best = photos.search(text=colour.upper())[0]
        assert (best.id, best.score) == (colour, pytest.approx(1, abs=0.01))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({"outputs": ["map", "tokens"]}, {}, '"map" .*"tokens" .*option image_output'),
        ({"outputs": ["tokens"]}, {}, r"\[1, 64, 6\].*image_pooling to first or last or mean"),
        ({"outputs": ["map"]}, {"image_pooling": "first"}, "image_pooling to mean"),
        ({"outputs": ["logits"]}, {}, "without its head"),
        ({"config": None}, {}, "these options: size, mean, std"),
        ({"side": 4}, {}, "failed to run; check size"),
        ({}, {"std": 0}, "std: Input should be greater than 0"),
        ({}, {"image_pooling": "max"}, "pooling: Input should be"),
        ({}, {"colour": 1}, 'no option "colour"'),
        ({}, {"image_model": "other.onnx"}, 'no file "other.onnx"'),
        ({}, {"image_model": "preprocessor_config.json"}, "not an ONNX model"),
        ({}, {"text_model": "model.onnx"}, "takes no tokens"),
    ],
)
def test_what_is_unclear_is_refused_with_the_fix(client, name, tmp_path, model, options, message):
    with pytest.raises(InvalidArgument, match=message):
        client.encoders.add(name, write_image_model(tmp_path, **model), **options)
    assert name not in [each.name for each in client.encoders]


def test_a_pair_needs_one_space_and_a_tokenizer(client, name, tmp_path):
    with pytest.raises(InvalidArgument, match="6 dimensions but texts get 5"):
        client.encoders.add(name, write_pair(tmp_path, text_dimensions=5))
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(InvalidArgument, match=r"needs a readable tokenizer\.json"):
        client.encoders.add(name, tmp_path)
    assert not client.encoders.add(name, tmp_path, text_model="").reads_text


def add_without_the_clients_checks(client, name, files):
    index = client.connection.index
    pieces = {
        path: encoders_pb2.UploadEncoderFileRequest(encoder=name, data=data)
        for path, data in files.items()
    }
    uploads = {path: index.UploadEncoderFile(iter([each])).upload for path, each in pieces.items()}
    options = encoders_pb2.EncoderOptions(image_model="model.onnx", size=[8], mean=[0], std=[1])
    index.AddEncoder(encoders_pb2.AddEncoderRequest(encoder=name, files=uploads, options=options))


@pytest.mark.parametrize("location", ["../weights.bin", "{folder}/weights.bin", "weights.bin"])
@pytest.mark.parametrize("in_attribute", [False, True])
def test_weights_come_only_from_uploaded_files(client, name, tmp_path, location, in_attribute):
    path = write_image_model(tmp_path, external="weights.bin") / "model.onnx"
    model = onnx.load(path, load_external_data=False)
    tensor = model.graph.initializer[0]
    tensor.external_data[0].value = location.format(folder=tmp_path)
    if in_attribute:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["weights"], value=tensor))
        del model.graph.initializer[0]
    with pytest.raises(InvalidArgument, match=r"inside the model's folder|upload that too"):
        add_without_the_clients_checks(client, name, {"model.onnx": model.SerializeToString()})


def test_a_files_name_stays_inside_the_folder(client, name):
    with pytest.raises(InvalidArgument, match="inside the model's folder"):
        add_without_the_clients_checks(client, name, {"../model.onnx": b"1"})


def test_a_name_always_stands_for_the_same_model(client, name, tmp_path):
    first = client.encoders.add(name, write_image_model(tmp_path))
    assert client.encoders.add(name, tmp_path) == first
    with pytest.raises(AlreadyExists, match="other files or options"):
        client.encoders.add(name, tmp_path, mean=0)
    with pytest.raises(AlreadyExists, match="other files or options"):
        client.encoders.add(name, write_image_model(tmp_path, seed=1))
    with pytest.raises(AlreadyExists, match="built in"):
        client.encoders.add("classic", tmp_path)
    filled(client, name)
    with pytest.raises(FailedPrecondition, match=f'collection "{name}" uses'):
        client.encoders.delete(name)
    client.delete_collection(name)
    client.encoders.delete(name)
    with pytest.raises(NotFound):
        client.encoders.delete(name)
    client.encoders.add(name, tmp_path)
    vector = filled(client, name).get("red")[0].vector
    assert vector == pytest.approx(expected_vector(PICTURES["red"], seed=1), abs=0.01)


def test_a_hub_model_is_taken_from_one_commit(client, name, tmp_path, monkeypatch):
    write_image_model(tmp_path / "abc", name="onnx/model.onnx", external="model.onnx_data")
    names = ["onnx/model.onnx", "onnx/model.onnx_data", "preprocessor_config.json", "unused.onnx"]
    found = SimpleNamespace(sha="abc", siblings=[SimpleNamespace(rfilename=n) for n in names])
    monkeypatch.setattr(huggingface_hub, "model_info", lambda _, revision: {"v1": found}[revision])
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, file, revision: tmp_path / revision / file
    )
    assert client.encoders.add(name, hub="lab/tiny", revision="v1").origin == "lab/tiny@abc"
    with pytest.raises(FailedPrecondition, match='could not download "lab/tiny"'):
        client.encoders.add(name, hub="lab/tiny", revision="v2")


def test_the_server_keeps_checks_and_limits_the_files(tmp_path, monkeypatch):
    folder, data = write_image_model(tmp_path / "model"), tmp_path / "data"
    monkeypatch.setattr(sweeper, "GRACE_SECONDS", -1)
    with InlineServer(data) as server:
        for _ in range(2):
            server.client.encoders.add("tiny", folder)
        sweeper.sweep(server.runtime)
        assert filled(server.client, "tiny").count() == 3
    kept = sorted((data / "blobs/0/encoders").iterdir())
    assert len(kept) == 2
    kept[0].write_bytes(b"other")
    with InlineServer(data, max_encoder_bytes=10) as server:
        with pytest.raises(FailedPrecondition, match="not those that were added"):
            server.client.collection("tiny").search(image=PICTURES["red"])
        with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_ENCODER_BYTES"):
            server.client.encoders.add("large", folder)


def test_own_vectors_name_their_encoder_at_creation(client, name, tmp_path):
    client.encoders.add(name, write_pair(tmp_path))
    with pytest.raises(InvalidArgument, match=r"gives 6 dimensions, but .* has 7"):
        client.create_collection(name, dimensions=7, encoder=name)
    shop = with_own_vectors(client, name, encoder=name)
    shop.upsert(["new"], images=[picture("red", seed=1)])
    assert set(ids_of(shop.search(text="red", limit=2))) == {"red", "new"}
    assert shop.start_session(image=PICTURES["blue"]).page.results[0].id == "blue"


def test_own_vectors_name_their_encoder_later_if_samples_match(client, name, tmp_path):
    client.encoders.add(name, write_image_model(tmp_path))
    client.encoders.add(f"{name}-other", write_image_model(tmp_path, seed=1))
    shop = with_own_vectors(client, name)
    wrong = expected_vector(PICTURES["red"]) @ expected_vector(PICTURES["red"], seed=1)
    with pytest.raises(FailedPrecondition, match=f'"red" {f"{wrong:.3f}"[:-2]}'):
        shop.name_encoder(f"{name}-other", PICTURES)
    with pytest.raises(FailedPrecondition, match='lowest are "red"'):
        shop.name_encoder(name, PICTURES | {"red": PICTURES["blue"]})
    with pytest.raises(NotFound, match="pink"):
        shop.name_encoder(name, {"pink": PICTURES["red"]})
    with pytest.raises(InvalidArgument, match="no samples"):
        shop.name_encoder(name, {})
    with pytest.raises(FailedPrecondition, match="has no encoder"):
        shop.search(image=PICTURES["green"])
    cosines = shop.name_encoder(name, PICTURES | {"red": picture("red", size=(1300, 1100))})
    assert np.allclose(list(cosines.values()), 1, atol=0.01)
    assert (shop.encoder, shop.search(image=PICTURES["green"])[0].id) == (name, "green")


def test_the_commands_add_name_change_and_delete(shared, name, tmp_path):
    def run(*arguments):
        given = ["encoders", *map(str, arguments), "--json", "--address", shared.address]
        result = CliRunner().invoke(main, given, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    folder = write_image_model(tmp_path, config=None)
    added = run("add", name, folder, "-o", "size=[8,8]", "-o", "mean=0.5", "-o", "std=0.5")
    assert added in run("list")
    shop = with_own_vectors(shared.client, name)
    PICTURES["red"].save(sample := tmp_path / "red.png")
    assert run("name", name, name, "--sample", "red", sample)["cosines"]["red"] > 0.99
    shop.upsert(list(PICTURES), images=list(PICTURES.values()))
    job = run("change", name, "classic", "--from-previews", "--no-wait")
    run("discard-change", name)
    assert shared.client.job(job["id"]).state == "cancelled"
    shared.client.delete_collection(name)
    assert run("delete", name) == {"deleted": name}


def test_a_worker_process_runs_the_uploaded_model(server, name, tmp_path):
    with Client(server.address) as client:
        client.encoders.add(name, write_image_model(tmp_path / "model"))
        photos = client.create_collection(name, encoder="classic", keep="original")
        photos.upsert(["red"], images=[picture("red")])
        (tmp_path / "model/model.onnx").unlink()
        photos.change_encoder(name).wait()
        assert photos.get("red")[0].vector == pytest.approx(
            expected_vector(picture("red")), abs=0.01
        )


def test_hidden_files_are_not_taken_for_graphs(client, name, tmp_path):
    write_image_model(tmp_path, name="net.onnx")
    (tmp_path / "._net.onnx").write_bytes(b"what macOS leaves on a USB stick")
    assert client.encoders.add(name, tmp_path).dimensions == 6


def test_an_export_fits_another_server_only_with_the_same_model(inline, tmp_path):
    ours, other = (write_image_model(tmp_path / str(seed), seed=seed) for seed in (0, 1))
    inline.client.encoders.add("net", ours)
    filled(inline.client, "net").export(file := tmp_path / "all.parquet")
    with InlineServer(tmp_path / "elsewhere") as elsewhere:
        client = elsewhere.client
        client.encoders.add("net", other)
        with pytest.raises(FailedPrecondition, match="the same model"):
            client.import_collection("copy", file)
        client.delete_collection("copy")
        client.encoders.delete("net")
        client.encoders.add("unrelated", other)
        client.encoders.add("net", ours)
        client.import_collection("copy", file)
        assert client.collection("copy").search(image=PICTURES["red"])[0].id == "red"
