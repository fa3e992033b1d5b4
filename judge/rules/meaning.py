"""What a verdict says of itself, in words that the judge signs."""

from dawn import verdict
from dawn.schemes import registry
from dawn.verdict import Finding


def meaning(finding: Finding, unscreened: bool) -> str:
    """The verdict's own signed account of what its grade is worth."""
    if finding.retest:
        return "A retest adds to the record, and decides nothing."
    if not finding.grade:
        return "The filing could not be opened."
    said = registry.named(finding.scheme).words.meaning[finding.grade]
    if finding.outcome != "demonstrated":
        return said.partition(". ")[0].removesuffix(".") + "."
    said += " No shadow model screened this claim." * unscreened
    said += f" {verdict.CREDENTIAL}" * bool(finding.description and finding.description.credential)
    said += f" {verdict.FILE}" * bool(finding.suspect and finding.suspect.is_file)
    unnamed = " The claimant did not record who else received these marks, so no client is named."
    return said + unnamed * (finding.named is None)
