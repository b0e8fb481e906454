"""Builds projects to audit."""

import re
import subprocess

RULE = "Wrap every database write in a transaction, and roll it back on any error."
PERSONA = "You review changes as a careful colleague would. Say what is wrong and why it matters.\n"


class Project:
    def __init__(self, path, config):
        self.path, self.config = path, config
        (path / ".git").mkdir(parents=True, exist_ok=True)

    @property
    def memory(self):
        return self.config / "projects" / re.sub("[^A-Za-z0-9]", "-", str(self.path)) / "memory"

    def write(self, name, content):
        """An absolute name is written where it says."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def agent(self, name="reviewer", body=PERSONA, folder=".claude", **keys):
        """Well made, unless the keys say otherwise; None leaves one out. With no more keys, the body is at line 7."""
        usual = {"name": name, "description": "Reviews a diff. Use after a change.", "tools": "Read", "maxTurns": 20}
        front = "".join(f"{key}: {value}\n" for key, value in (usual | keys).items() if value is not None)
        return self.write(f"{folder}/agents/{name}.md", f"---\n{front}---\n{body}")

    def git(self, *arguments, input=None):
        done = subprocess.run(["git", *arguments], cwd=self.path, input=input, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


def prose(sentences, topic="case"):
    """About 27 tokens a sentence, no two alike."""
    return "".join(
        f"Weigh {topic}{n} against cost{n} before you say that option{n} is the better one.\n" for n in range(sentences)
    )
