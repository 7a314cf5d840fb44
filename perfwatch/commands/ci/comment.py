"""`ci comment`: bring a pull request's comment and check up to date."""

from pathlib import Path

from perfwatch.forge.artifact import read_results
from perfwatch.forge.base import Forge, PullRequest
from perfwatch.forge.commenter import Commenter, Outcome, Report, marker
from perfwatch.forge.job import Job, add_to_summary, connect
from perfwatch.forge.links import live_links
from perfwatch.forge.trigger import COMMAND, Ignored, MainTrigger, PullRequestTrigger, find_trigger
from perfwatch.project import Project
from perfwatch.project.config.tables import Site


def comment(
    folder: Path,
    suite: str,
    config: Path | None,
    *,
    has_own_runner: bool,
    on_pages: bool,
    wait: float,
) -> str:
    """Report the outcome, even a failure. Returns the comment's address, or why there is none."""
    commenter, job = Commenter(suite, config), Job.current()
    forge = connect(author=commenter.settings.author)
    trigger = find_trigger(forge, job, has_own_runner=has_own_runner)
    if isinstance(trigger, MainTrigger):
        return "There is no pull request."
    if isinstance(trigger, Ignored):
        trigger.reply(forge)
        return trigger.reason
    if not trigger.is_measured:
        return "\n".join(_refresh(forge, commenter, pull, trigger) for pull in trigger.pulls)
    found = read_results(forge, trigger, folder, Project.find(config).config)
    comparison = found.comparison
    site = commenter.site or (Site(url=forge.site()).url if on_pages else None)
    links = live_links(site, comparison, with_image=commenter.settings.image, wait=wait * on_pages)
    report = commenter.report(comparison, trigger.head, links, job, found.pull, found.failure)
    add_to_summary(report.text)
    return commenter.post(forge, found.pull.number, report)


def _refresh(
    forge: Forge, commenter: Commenter, pull: PullRequest, trigger: PullRequestTrigger
) -> str:
    """Nothing new was measured, but the labels may have changed."""
    own = forge.own_comment(pull.number, marker(commenter.suite))
    shown = Report.in_comment(own)
    if own and shown and shown.commit == trigger.head:
        commenter.set_check(forge, pull.number, shown, own.address)
        return own.address
    if not (trigger.needs_request and pull.is_open):
        return "Nothing was measured for this commit yet."
    request = f"{COMMAND} {trigger.head}"
    text = (
        "**⏸️ Not measured yet: a fork's code runs on this project's runner only on request.**\n\n"
        f"Someone with write access reads `{trigger.head[:8]}`, and then comments `{request}`."
    )
    report = Report(trigger.head, Outcome.WAITING, f"Waiting for: {request}", text)
    return commenter.post(forge, pull.number, report)
