"""How many wordings are read as they were meant, in every layout: python -m benchmarks.understanding [--misses] FILE...

A file has a wording on each line, with \\n for a line break, under headings such as `# approve en`. `never` is the
heading for what must not approve.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tests.support import mail_apps

_WRITERS = {"ja": "田中 花子", "vi": "Nguyễn Văn Minh"}


def wordings(path: Path) -> Iterator[tuple[str, str, str]]:
    """What is meant, the language, and the text."""
    meant = language = ""
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("# "):
            meant, language = line.split()[1:]
        else:
            yield meant, language, line.replace("\\n", "\n")


def answers(text: str, language: str) -> set[str | None]:
    """In each layout, as the handler reads it and as `signoff explain` does without a database."""
    mail = mail_apps.notice(language if language in _WRITERS else "en")
    sender = f"{_WRITERS.get(language, 'Alice Tanaka')} <alice@acme.example>"
    return {
        found for layout in mail_apps.LAYOUTS for found in mail_apps.answers(mail, *layout(mail, text), From=sender)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each wording that was misread")
    arguments = parser.parse_args()
    for path in arguments.files:
        tried: Counter[str] = Counter()
        right: Counter[str] = Counter()
        false_approvals = 0
        for meant, language, text in wordings(path):
            found = answers(text, language)
            is_right = "approve" not in found if meant == "never" else found == {meant}
            tried[meant] += 1
            right[meant] += is_right
            false_approvals += meant != "approve" and "approve" in found
            if arguments.misses and not is_right:
                print(f"{meant}: {text!r} read as {sorted(map(str, found))}")
        scores = ", ".join(f"{meant} {right[meant]}/{count}" for meant, count in tried.items())
        print(f"{path.name}: {scores}; false approvals: {false_approvals}")


if __name__ == "__main__":
    main()
