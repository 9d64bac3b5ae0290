"""Whatever its output is, a command changes no other file and no input."""

import shutil

import pytest
from toy import generate_treebank
from typer.testing import CliRunner

import rolecast
from rolecast.cli import app

COMMANDS = [
    "convert seeds.jsonl pool -o {}",
    "convert seeds.jsonl --to framenet-release -o {}",
    "convert seeds.jsonl --to brat -o {}",
    "parse pool --workers 1 -o {}",
    "expand seeds.jsonl store --method paper --frames frames.csv --predicates verbs.txt "
    "--exclude test.jsonl --workers 1 -o {}",
    "explain expanded.jsonl {sentence} --svg {}",
    "train seeds.jsonl --labeler paper --frames frames.csv -o {}",
    "label model test.jsonl pool --workers 1 --to jsonl -o {}",
    "demo -o {}",
]
DIRECTORIES = ["model", "store", "pool", "release", "notes"]
USER_FILES = [".git/HEAD", ".env", "model.md", "lexicon.csv", "site/index.json", ".partial-draft"]
FILES = ["seeds.jsonl", "test.jsonl", "frames.csv", "verbs.txt", "expanded.jsonl", "link.jsonl"]
OUTPUTS = [
    *DIRECTORIES,
    *FILES,
    ".",
    "pool/text.conllu",
    "model/model.json",
    "locked.jsonl",
    "new.jsonl",
    "new.svg",
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for directory in ("pool", "notes"):
        (root / directory).mkdir()
    seeds = generate_treebank(8, 0)
    for name, sentences in [("seeds.jsonl", seeds), ("pool/text.conllu", generate_treebank(20, 1))]:
        rolecast.write(sentences, root / name)
    for name in ("test.jsonl", "locked.jsonl"):
        rolecast.write(generate_treebank(2, 2), root / name)
    (root / "locked.jsonl").chmod(0o444)
    (root / "link.jsonl").symlink_to("seeds.jsonl")
    (root / "verbs.txt").write_text("dona\n")
    (root / "frames.csv").write_text("frame,role\nGiving,Donor\nCarrying,Agent\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROLECAST_CACHE", str(tmp_path_factory.mktemp("cache")))
        rolecast.train(seeds, root / "model", labeler="paper")
        rolecast.parse(generate_treebank(20, 3), root / "store", workers=1)
        rolecast.expand(seeds, root / "store", root / "expanded.jsonl", method="paper", workers=1)
    rolecast.write(seeds, root / "release", format="framenet-release")
    for directory in ("model", "store", "release", "notes"):
        for name in USER_FILES:
            (root / directory / name).parent.mkdir(exist_ok=True)
            (root / directory / name).write_text("the user's")
    return root


def snapshot_files(root):
    return {
        path: (path.read_bytes(), path.stat().st_mode)
        for path in root.rglob("*")
        if path.is_file() and not path.is_symlink()
    }


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_command_changes_only_its_output(command, project, tmp_path, monkeypatch):
    monkeypatch.setattr("rolecast.demonstration.expand", lambda *args, **options: [])
    sentence, success_count = next(rolecast.read(project / "expanded.jsonl")).id, 0
    for index, output_name in enumerate(OUTPUTS):
        root = shutil.copytree(project, tmp_path / str(index), symlinks=True)
        monkeypatch.chdir(root)
        before, output = snapshot_files(root), (root / output_name).resolve()
        result = CliRunner().invoke(app, command.format(output_name, sentence=sentence).split())
        after = snapshot_files(root)
        changed = {path for path in before | after if before.get(path) != after.get(path)}
        if result.exit_code:
            assert isinstance(result.exception, rolecast.RolecastError | OSError), (
                output_name,
                result.output,
            )
            assert not changed, output_name
            continue
        success_count += 1
        assert all(path.is_relative_to(output) for path in changed), output_name
        for path in changed & before.keys():
            content, mode = before[path]
            assert content != b"the user's" and mode & 0o200, (output_name, path)
            assert not any(path.is_relative_to(root / word) for word in command.split()), (
                output_name
            )
    assert success_count
