"""Other people's programs for turning HTML into text. They share none of our assumptions."""

import functools
import subprocess

from html2text import HTML2Text

from tests.support.programs import program


@functools.cache
def html2text(source, width=78):
    return HTML2Text(bodywidth=width).handle(source)


def w3m(source, width=78):
    return _output(source, "w3m", "-dump", "-T", "text/html", "-I", "utf-8", "-O", "utf-8", "-cols", str(width))


def lynx(source, width=78):
    charsets = ("-assume_charset=utf-8", "-display_charset=utf-8")
    return _output(source, "lynx", "-dump", "-stdin", "-force_html", *charsets, f"-width={width}")


@functools.cache
def _output(source, name, *arguments):
    command, env = [program(name), *arguments], {"LC_ALL": "C.UTF-8", "HOME": "/nonexistent"}
    return subprocess.run(command, input=source, env=env, capture_output=True, encoding="utf-8", check=True).stdout
