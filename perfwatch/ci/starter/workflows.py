"""The CI files. This repository's own come from the same templates, and a test holds them so."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined

# Raise it when teams should renew their files. `doctor` tells them why.
VERSION = 3
WHY_RENEW = (
    "a job that holds a token can run a pull request's files, and a runner's GPU can go unused"
)
# The depth that git takes for no limit.
_WHOLE_HISTORY = 2**31 - 1
_GITHUB_NAMES = ("pull-request", "report", "request", "main", "measure", "publish")
# Each file, and its template.
_FILES = {
    "github": {f".github/workflows/perfwatch-{n}.yml": f"perfwatch-{n}.yml" for n in _GITHUB_NAMES},
    "gitlab": {".gitlab/perfwatch.yml": "gitlab.yml", ".gitlab-ci.yml": "gitlab-ci.yml"},
}
_KERNELS = {".github/workflows/perfwatch-kernels.yml": "perfwatch-kernels.yml"}
_KERNEL_DIFF = {
    True: "Each push is told which kernels it changed. Try `perfwatch kernel-diff`: kernels that "
    "are generated at run time need a command under [device_code] in perfwatch.toml.",
    False: "For CUDA or HIP kernels, `perfwatch init --kernel-diff` also writes a job that says "
    "which of them a push changed, with no GPU.",
}
_SETTINGS = {
    "github": (
        "Before you use a runner of your own, require approval for all external contributors "
        "under Settings > Actions > General, and never approve a fork's run that changes "
        ".github/. A fork can edit the workflows, so they alone cannot keep it off the runner.",
        "For the dashboard, set Settings > Pages > Source to GitHub Actions, and the repository "
        "variable PERFWATCH_PAGES to true. It replaces any site that is there.",
        "For a GPU, give its runner's label as the default of `runner` in perfwatch-measure.yml "
        "and perfwatch-publish.yml.",
        "To stop a regression from being merged, require the check `perfwatch`. The label "
        "`perfwatch-accepted` lets one through.",
    ),
    "gitlab": (
        ".gitlab-ci.yml must include .gitlab/perfwatch.yml, and have the stage `test`.",
        "Create a project access token with the scope `api` and the role Developer; on "
        "GitLab.com's free plan, a service account's token. Store it as the masked, unprotected "
        "variable GITLAB_TOKEN, scoped to the environment `perfwatch`.",
        "For the dashboard, set the variable PERFWATCH_PAGES to true. It replaces any site that "
        "is on Pages.",
        "For a GPU, give `.perfwatch-runner` its runner's `tags` and an `image`.",
    ),
}
_TOOLCHAIN = {
    "github": "The runner needs the program's toolchain: install it in `setup`, an input of "
    "perfwatch-measure.yml. A runner of your own also needs gperftools and binutils, to name the "
    "cause in compiled code.",
    "gitlab": "The job needs the program's toolchain: give `.perfwatch-runner` an `image` that has "
    "it and Python, or install it in `.perfwatch-setup`. Add gperftools and binutils (on Debian: "
    "libgoogle-perftools4 and binutils), to name the cause in compiled code.",
}


class Workflows(NamedTuple):
    files: dict[str, str]  # by their path in the repository
    settings: tuple[str, ...]  # what no file can do


def workflows_for(
    forge: str,
    requirement: str,
    branch: str,
    config: str,
    tool: str,
    pythons: Sequence[object] = (),
    runner: str = "",
    kernel_diff: bool = False,
) -> Workflows:
    """`tool` and `pythons` are asv's. Every tool but virtualenv fetches its Pythons itself.

    A program has the tool "none", and perfwatch.toml as its `config`. `runner` is GitHub's label.
    """
    versions = [text for text in map(str, pythons) if re.fullmatch(r"(pypy)?\d+(\.\d+)*t?", text)]
    values = {
        "requirement": requirement,
        "branch": branch,
        "config": config,
        "runner": runner,
        "kernel_diff": kernel_diff,
        "requirement_with_tools": _with_extra(requirement, "kernel-diff"),
        "files_version": VERSION,
        "whole_history": _WHOLE_HISTORY,
        "tool": tool,
        "pythons": " ".join(versions) if tool == "virtualenv" else "",
    }
    templates = _templates()
    parts = templates.get_template("parts").make_module(values)
    names = _FILES[forge] | (_KERNELS if kernel_diff and forge == "github" else {})
    texts = {
        path: templates.get_template(name).render(values, parts=parts)
        for path, name in names.items()
    }
    toolchain = [_TOOLCHAIN[forge]] if tool == "none" else []
    return Workflows(texts, (*toolchain, *_SETTINGS[forge], _KERNEL_DIFF[kernel_diff]))


def _with_extra(requirement: str, extra: str) -> str:
    """Of `perfwatch @ URL`, or of a path."""
    name, at, address = requirement.partition(" @ ")
    return f"{name}[{extra}]{at}{address}"


def _templates() -> Environment:
    folder = files("perfwatch.ci.starter") / "templates"
    templates = Environment(
        loader=FunctionLoader(lambda name: (folder / f"{name}.jinja").read_text("utf-8")),
        # GitHub's expressions have Jinja's usual braces.
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
        finalize=lambda value: str(value).removesuffix("\n"),
    )
    templates.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return templates
