import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def find_code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


@pytest.mark.slow
def test_tutorial_commands_produce_documented_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = "".join(find_code_blocks("sh"))
    output = subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], text=True)
    [expected_line] = re.findall(r"^    (\[The zoo.*\n)", TUTORIAL, re.MULTILINE)
    assert expected_line in output
    assert "8 of 8 seeds are usable." in output
    assert "  [The clinic]Employer [hired]*Hiring [him]Person [as a nurse]Job." in output
    assert "  [Halden Lines]Employer [hired]*Hiring [her]Person [as a pilot]Job" in output
    assert Path("why.svg").is_file()

    [program] = find_code_blocks("python")
    exec(program, {})
    assert [capsys.readouterr().out] == find_code_blocks("text")
