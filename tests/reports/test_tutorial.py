import re
import shlex

from support import ROOT


def test_the_tutorial_prints_what_it_says(shop):
    blocks = re.findall(
        r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL
    )
    steps = "".join(blocks).split("$ retail-etl ")[1:]
    assert len(steps) > 10
    for command, *expected in map(str.splitlines, steps):
        if command.startswith("replay"):
            fixes = shop.folder / "fixes.csv"
            fixes.write_bytes(fixes.read_bytes().replace(b",'-", b","))
        done = shop.run(*shlex.split(command.replace(" --open", "")))
        assert done.returncode == 0, done.stderr
        for line in expected:
            assert " ".join(line.split()) in " ".join(done.stdout.split())
