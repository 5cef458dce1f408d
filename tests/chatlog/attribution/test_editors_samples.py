"""`why` and `blame` on the public samples of editors' chats."""

from datetime import datetime

import pytest

from tests.git_repositories import GitRepository
from tests.requirements import require_shared


@pytest.mark.parametrize("source", ["cursor", "vscode-copilot", "cline", "aider"])
def test_a_commit_of_a_chats_lines_leads_back_to_that_chat(run, tmp_path, source):
    run("index", require_shared(f"more-samples/{source}"))
    cards = [(chat, run("show", chat["id"], "--json").json) for chat in run("list", "--json").json]
    chat, file = max(
        ((chat, file) for chat, card in cards for file in card["files"]),
        key=lambda found: found[1]["added"],
    )
    diff = run("diff", chat["id"], file["path"]).out.splitlines()
    added = [line[1:] + "\n" for line in diff if line.startswith("+") and line[:4] != "+++ "]
    ended = datetime.fromisoformat(chat["updated"]).timestamp()
    repository = GitRepository(tmp_path / chat["project"])
    repository.commit({"other.txt": "Before.\n"}, time=ended - 86_400)
    repository.commit({file["path"]: "".join(added)}, time=ended + 600)

    found = run("why", "HEAD", "--repo", repository.folder, "--json").json
    assert found["chats"][0]["chat"] == chat["id"]
    lines = run("blame", file["path"], "--repo", repository.folder, "--json").json
    assert chat["id"] in {line["chat"] for line in lines}
