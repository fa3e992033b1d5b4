"""A verdict, as lines for a terminal."""

from typing import TYPE_CHECKING

from dawn.columns import table

if TYPE_CHECKING:
    from dawn.verdict import Verdict
    from judge.pages.record import File

_LISTED = 5


def described(file: "File", names: dict[str, str]) -> list[str]:
    from judge.pages.wording import RESULTS, STEPS, Account

    decided, says = file.verdict, Account(file)
    outcome = "overturned" if file.is_set_aside else "retest" if decided.retest else decided.outcome
    lines = [
        f"Case {decided.case}: {outcome}",
        *filter(
            None, [says.finding, says.parties, says.reason, says.about_suspect(says.odds), *says.warnings]
        ),
    ]
    if decided.contests:
        lines.append(f"It is about case {decided.contests.case}.")
    if suspect := decided.suspect:
        lines.append(f"Suspect: {suspect.url}" + (f", model {suspect.model}" if suspect.model else ""))
    if credential := decided.description and decided.description.credential:
        lines.append(f"Credential: from the {credential.supplied_by}, with digest {credential.digest}")
    for peer in decided.peers or ():
        lines.append(
            f"Answered from {peer.address}"
            + (f", certificate {peer.certificate}" if peer.certificate else "")
        )
    if decided.steps and says.shows_hearing:
        rows = [
            (
                says.about_suspect(STEPS.get(step.name, step.name)),
                RESULTS[step.result],
                says.about_suspect(step.detail),
            )
            for step in decided.steps
        ]
        lines += ["", *table(("check", "result", ""), rows)]
    if says.evidence:
        lines += ["", *_logs(decided, names), *map(says.about_suspect, says.evidence)]
    if says.not_proved:
        lines += ["", "It does not prove:", *(f"- {says.about_suspect(point)}" for point in says.not_proved)]
    lines += ["", *map(says.about_suspect, says.next_steps)]
    if says.offers_steps:
        lines.append(f"The accused's steps are at {file.judge.url}/accused/{decided.case}")
    return [
        *lines,
        f"Grade: {decided.grade or 'none'}. Rules: {decided.rules}. Isolation: {decided.isolation}.",
    ]


def naming(decided: "Verdict", named: list[str], shared: dict[str, dict[str, int]]) -> list[str]:
    ground = "a table" if decided.effect else "marks"
    lines = [f"Named, on {ground} that no other client received: {', '.join(named)}"] if named else []
    for client, others in shared.items():
        most = sorted(others, key=others.__getitem__, reverse=True)[:_LISTED]
        listed = ", ".join(f"{name or 'unrecorded clients'} ({others[name]})" for name in most)
        lines.append(f"{client} is not named: the marks in its log also went to {listed or 'others'}.")
    return ["", *lines] if lines else []


def _logs(decided: "Verdict", names: dict[str, str]) -> list[str]:
    from dawn.schemes import registry

    words = registry.named(decided.scheme).words
    rows = [
        (
            names.get(log.client, log.client) if log.client else f"({words.everyone})",
            log.state,
            f"{log.bits:.1f}",
            f"{log.tested} of {log.length}",
        )
        for at, log in enumerate(decided.logs)
        if at < _LISTED or log.state == "demonstrated"
    ]
    lines = table(("log", "state", "bits", f"{words.tested} tested"), rows)
    lines.append(f"Logs tested: {decided.logs_tested}.")
    if not decided.effect and any(log.state == "unfinished" for log in decided.logs):
        lines.append(
            "An unfinished log was not opened to its end. If it did not fit, claim it with --client."
        )
    return lines
