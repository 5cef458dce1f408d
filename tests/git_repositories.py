"""Real git repositories, made for a test."""

import os
import shutil
import subprocess

from tests.requirements import require

ROLES = ("AUTHOR", "COMMITTER")


class GitRepository:
    def __init__(self, folder):
        require(shutil.which("git") is not None, "git")
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, time=None, check=True):
        dates = {f"GIT_{role}_DATE": f"@{time:.0f} +0000" for role in ROLES} if time else {}
        done = subprocess.run(
            ["git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", *arguments],
            cwd=self.folder,
            env=os.environ | dates,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, time=None, message="Change some files"):
        """Write the files, commit everything, and return the commit's hash."""
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message, time=time)
        return self.git("rev-parse", "HEAD")
