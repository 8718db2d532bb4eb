import csv
import io
import json
import socket
import subprocess
import sys

from PIL import Image

from tests.samples import fill_with_topics, picture, write_photos
from tests.servers import PATHWOOD, environment


def test_ingest_names_bad_files_and_goes_on(run, ask, name, tmp_path):
    ids = write_photos(tmp_path)
    (tmp_path / "broken.jpg").write_text("no picture")
    ingest = ("ingest", name, tmp_path, "--encoder", "classic")
    assert ask(*ingest, "--dry-run")["counts"] == {"added": 7}
    run("items", "count", name, code=3)
    report = run(*ingest, code=8).stdout
    assert '"broken.jpg"' in report
    assert "6 added, 1 failed" in report

    (tmp_path / "broken.jpg").unlink()
    (tmp_path / ids[0]).unlink()
    assert f"pruned    {ids[0]}" in run(*ingest, "--prune", "--dry-run").stdout
    job = ask(*ingest, "--prune")
    assert job["counts"] == {"pruned": 1, "unchanged": 5}
    assert ask("jobs", "outcomes", job["id"], "--status", "pruned")[0]["id"] == ids[0]
    assert ask("jobs", "list", name)[0]["id"] == ask("jobs", "wait", job["id"])["id"] == job["id"]
    assert ask("search", name, "--image", tmp_path / "red/0.png")[0]["id"] == "red/0.png"
    run("items", "image", name, "red/0.png", tmp_path / "preview.jpg")
    assert Image.open(tmp_path / "preview.jpg").size == (64, 48)
    run("items", "image", name, "red/0.png", tmp_path / "red/1.png", code=2)
    run("ingest", name, tmp_path, "--encoder", "siglip2", code=4)


def test_a_label_file_picks_the_region_to_search_for(run, ask, name, tmp_path):
    write_photos(tmp_path, each=1)
    run("ingest", name, tmp_path, "--encoder", "classic")
    both, labels = picture("red", size=(128, 48)), Image.new("L", (128, 48), 1)
    both.paste(picture("blue"))
    labels.paste(2, (0, 0, 64, 48))
    both.save(tmp_path / "both.png")
    labels.save(tmp_path / "labels.png")
    search = ("search", name, "--image", tmp_path / "both.png", "--mask", tmp_path / "labels.png")
    assert ask(*search, "--mask-class", 1)[0]["id"] == "red/0.png"
    assert ask(*search, "--mask-class", 2)[0]["id"] == "blue/0.png"
    assert "classes 1, 2" in run(*search, code=2).stderr


def test_a_mistyped_folder_leaves_no_collection(run, name, tmp_path):
    assert "cannot be read" in run("ingest", name, tmp_path / "typo", code=2).stderr
    run("items", "count", name, code=3)


def test_items_from_json_lines(run, ask, name):
    run("collections", "create", name, "--dimensions", 2)
    lines = (
        '{"id": "a", "vector": [1, 0], "metadata": {"price": 3}}\n{"id": "b", "vector": [0, 0]}\n'
    )
    assert "all zeros" in run("items", "upsert", name, "-", stdin=lines, code=2).stderr
    assert (
        ask("items", "upsert", name, "-", "--on-error", "skip", stdin=lines, code=8)["added"] == 1
    )
    assert ask("items", "get", name, "a")[0]["vector"] == [1, 0]
    assert ask("items", "count", name, "--filter", '{"price": {"$gt": 5}}') == {"count": 0}
    assert '{"price": 3}' in run("items", "list", name).stdout
    assert ask("search", name, "--vector", "2,0") == [{"id": "a", "score": 1}]
    assert ask("items", "delete", name, "a") == {"deleted": 1}
    assert name in run("collections", "list").stdout
    run("collections", "delete", name, "--yes")
    assert name not in run("collections", "list").stdout


def test_errors_have_their_own_exit_codes(run, animals):
    error = json.loads(run("search", animals.name, "--item", "yeti", "--json", code=3).stderr)
    assert error["error"]["reason"] == "NOT_FOUND"
    run("search", animals.name, "--item", "cat-0", "--filter", "{oops", code=2)
    run("collections", "create", animals.name, "--tags-only", code=4)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "pathwood serve" in run("collections", "list", "--address", address, code=5).stderr


def test_a_session_step_by_step(run, ask, animals):
    first = ask(
        "sessions",
        "start",
        animals.name,
        "--item",
        "cat-0",
        "--method",
        "opf",
        "-o",
        "feedback=planned",
    )
    session = first["session"]
    marks = ("-r", "cat-1", "-x", "dog-1", "--grade", "cat-2", "0.5", "--relevant-tag", "cat")
    second = ask("sessions", "mark", session, *marks)
    assert second["round"] == 1
    stateless = ask(
        "rank", animals.name, "--item", "cat-0", "--method", "opf", "-o", "feedback=planned", *marks
    )
    assert stateless["results"] == second["results"]
    rows = list(
        csv.DictReader(io.StringIO(run("sessions", "export", session, "--limit", 5).stdout))
    )
    assert [row["id"] for row in rows[:3]] == ["cat-0", "cat-1", "cat-2"]
    assert {row["id"]: row["grade"] for row in rows[5:]} == {"dog-1": "-1.0", "cat": "1.0"}
    job = ask("sessions", "apply", session, "feline")
    assert ask("jobs", "revert", job["id"]) == {"removed": job["counts"]["tagged"]}
    assert ask("sessions", "undo", session) == ask("sessions", "show", session) == first
    run("sessions", "delete", session)
    assert ask("sessions", "list", animals.name) == []


def test_a_session_in_a_terminal(run, client, animals):
    script = "1 3-4 +a\n99\n+2 -2\nnone\nundo\n-1 2=0.5\ntop 3\n"
    result = run("session", animals.name, "--item", "cat-0", "--json", stdin=script)
    assert "99 is not on this page" in result.stderr
    assert "marked in two ways" in result.stderr
    session = client.session(json.loads(result.stdout)["session"])
    grades = [[mark.grade for mark in session.marks if mark.round == number] for number in (1, 2)]
    assert grades == [[1, 1, -1, 1, 1, -1, -1, -1, -1, -1, -1], [-1, 0.5]]
    assert "Round 2" in run("session", "--resume", session.id, stdin="quit\n").stderr


def test_classes_from_a_table(run, ask, animals, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("id,class\nant-1,tiny\nbee-1,small\ncat-1,medium\ndog-1,large\n")
    spread = ask("spread", animals.name, "--labels", labels, "--dry-run")
    assert {each["id"]: each["tag"] for each in spread["outcomes"]}["dog-9"] == "large"
    run("classifiers", "train", animals.name, "size", "--labels", labels)
    assert (
        ask("classifiers", "predict", animals.name, "size", "--item", "bee-9")[0]["label"]
        == "small"
    )
    run("classifiers", "delete", animals.name, "size")
    assert ask("classifiers", "list", animals.name) == []


def test_tags_from_import_to_export(run, ask, name, tmp_path):
    rows = [
        f"{n},{tag}" for n in range(20) for tag in (["=sky", "sea"] if n % 2 else ["cat", "sofa"])
    ]
    table = tmp_path / "tags.csv"
    table.write_text("\n".join(["id,tag", *rows, "new,sea"]))
    assert ask("tags", "import", name, table)["added"] == 21
    exported = run("tags", "export", name).stdout.splitlines()
    assert exported[0] == "id,tag"
    assert sorted(exported[1:]) == sorted([*rows, "new,sea"])
    run("tags", "train", name, "--model", "ease")
    assert ask("tags", "suggest", name, "--item", "new")[0]["tag"] == "=sky"
    run("tags", "complete", name, "--threshold", 0, "--limit", 1)
    assert "new" in [each["id"] for each in ask("tags", "queue", name, "--tag", "=sky")]
    run("tags", "review", name, "--accept", "new", "=sky")
    run("tags", "block", name, "cat", "sofa", "sea", "=sky")
    run("tags", "unblock", name, "sofa")
    assert ask("tags", "rename", name, "=sky", "sky") == {"items_changed": 11}
    assert ask("tags", "merge", name, "sofa", "--into", "cat") == {"items_changed": 10}
    assert {tag["name"]: tag["count"] for tag in ask("tags", "list", name)} == {
        "cat": 10,
        "sea": 11,
        "sky": 11,
    }
    assert ask("tags", "delete", name, "cat", "sky") == {"items_changed": 21}
    assert [tag["name"] for tag in ask("tags", "list", name)] == ["sea"]
    assert {row.split(",")[1] for row in run("tags", "export", name).stdout.split()[1:]} == {"sea"}
    table.write_text("id,tag\nghost,x\n")
    assert (
        "no item matches 'ghost'\n--create-items would add them\n1 rows"
        in run("tags", "import", name, table).stdout
    )


def test_evaluating_tags_leaves_nothing_behind(ask, client, name):
    fill_with_topics(client, name, with_vectors=True)
    before = len(client.collections())
    scores = {row["model"]: row["ndcg"] for row in ask("evaluate", "tags", name, "--model", "auto")}
    assert scores["popularity"] + 0.2 < scores["auto"] < scores["auto with vectors"] + 0.05
    assert len(client.collections()) == before


def test_help_loads_no_server_code():
    probe = (
        "import sys; from pathwood_services.cli.main import main; "
        "print({'pathwood_runtime', 'scipy', 'PIL', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


def test_doctor_tries_the_installation_and_names_what_is_wrong(server, tmp_path):
    (tmp_path / "file").touch()
    result = subprocess.run(
        [*PATHWOOD, "doctor", "--json", "--address", server.address],
        env=environment(data_dir=tmp_path / "file" / "data", model_dir=tmp_path / "models"),
        stdout=subprocess.PIPE,
    )
    findings = {each["name"]: each["status"] for each in json.loads(result.stdout)}
    assert (findings["trial run"], findings["server"], findings["encoders"]) == ("ok", "ok", "note")
    assert (findings["data folder"], result.returncode) == ("failed", 1)


def test_a_collection_is_copied_aliased_and_edited(run, ask, animals, tmp_path):
    copy, live, file = f"{animals.name}-copy", f"{animals.name}-live", tmp_path / "all.parquet"
    assert ask("collections", "export", animals.name, file)["items"] == 120
    assert ask("collections", "import", copy, file)["added"] == 120
    run("aliases", "create", live, animals.name)
    run("aliases", "repoint", live, copy)
    assert ask("aliases", "list", copy) == [{"alias": live, "collection": copy}]
    edit = ("--set", '{"old": true}', "--remove", "number", "--add-tag", "x")
    assert ask("items", "update", live, "--filter", '{"tags": "cat"}', *edit)["updated"] == 15
    first = ask("items", "scroll", live, "--filter", '{"old": true}', "--limit", 1)
    assert first["items"][0]["metadata"] == {"old": True}
    assert "cat-1 " in run("items", "scroll", live, "--cursor", first["cursor"]).stdout
    run("items", "delete", live, code=2)
    run("items", "delete", live, "--filter", "{}", code=2)
    assert ask("items", "delete", live, "--filter", '{"tags": "x"}') == {"deleted": 15}
    run("aliases", "delete", live)
    assert animals.count() == 120
