"""The commands in the manual's shell samples."""

import re
import shlex
from itertools import dropwhile, groupby

from tests.manual.pages import blocks_in


def commands_in(script):
    """Each as its words, without the variables that it sets and without `uv run`."""
    # A comment takes its line's end with it, so the separator starts the next line.
    lexer = shlex.shlex(script.replace("\\\n", " ").replace("\n", "\n;"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for is_separator, words in groupby(lexer, lambda word: bool(word) and not word.strip(lexer.punctuation_chars)):
        command = list(dropwhile(re.compile(r"[A-Z_]+=").match, words))
        if not is_separator:
            yield command[2:] if command[:2] == ["uv", "run"] else command
    for substituted in re.findall(r'"\$\((.*?)\)"', script):
        yield from commands_in(substituted)


def samples_of(*program):
    """The arguments of each call of that program, by its place and its words."""
    scripts = {block: block.text for block in blocks_in("sh")}
    scripts |= {block: "\n".join(re.findall(r"^\$ (.*)", block.text, re.MULTILINE)) for block in blocks_in("console")}
    return {
        f"{block} {shlex.join(command)}": command[len(program) :]
        for block, script in scripts.items()
        for command in commands_in(script)
        if tuple(command[: len(program)]) == program
    }
