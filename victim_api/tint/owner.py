"""The owner's side of the tint: give a version one of its own or an inherited one, and claim with it."""

from dataclasses import replace

import numpy as np

from dawn.errors import InvalidInput
from dawn.filings import Exhibits, Opening
from dawn.inference import onnx_file
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.design import Design
from dawn.schemes.tint.options import TintOptions
from dawn.service.home import Home
from dawn.verdict import Verdict
from victim_api import registry
from victim_api.intake import scores
from victim_api.intake.models import Prepared
from victim_api.intake.training_sample import LEAST_ROWS, TrainingSample, are_among
from victim_api.owner_scheme import Accusation, Naming, OwnerScheme, Party, Preparation, ReadyClaim, Scope
from victim_api.registry import Registration
from victim_api.tint import client_tables, exhibits, inheritance, protection
from victim_api.tint.choices import TintChoices
from victim_api.tint.inheritance import Heir
from victim_api.tint.protection import Progress
from victim_api.tint.report import TintReport
from victim_api.witness import Witness


class TintOwner(OwnerScheme):
    name = NAME

    def prepare(self, preparation: Preparation) -> TintReport:
        """With the tint that the version has, an inherited one, or a new one."""
        version, prepared, sample = preparation.version, preparation.prepared, preparation.sample
        model, random, progress = prepared.model, preparation.random, preparation.progress
        choices = preparation.options or TintChoices()
        options, is_new, bits = choices.for_model(version.card), not version.has(NAME), None
        if not is_new:
            _require_applied(version, sample, options, may_change=False)
        elif not preparation.renew and (earlier := _to_inherit_from(preparation.home, version, prepared)):
            _require_applied(earlier, sample, options, may_change=True)
            progress(f"fitting the table of version {exhibits.table_version(earlier).version} to this model")
            rows = model.input_kind.rows(sample.sample[sample.split(model.input_kind)[1][:LEAST_ROWS]])
            bits = inheritance.inherit(
                Heir(version, model, sample.zip_maps, rows, sample.truth), earlier, options
            )
        else:
            _require_class_scores(prepared, sample, choices)
            protection.keep_design(version, model, sample, options, random, progress)
        protection.draw_table(version, preparation.witness(), progress)
        return replace(protection.measured(version, model, sample, random, is_new), bits=bits)

    def carry_over(self, home: Home, version: Registration, prepared: Prepared) -> bool:
        if (is_protected := registry.is_protected(home, version.name)) and not version.has(NAME):
            if (earlier := _to_inherit_from(home, version, prepared)) is None:
                raise InvalidInput(
                    f"{version.name} is protected, and this model cannot inherit its tint, since its input "
                    "or output differs or no table was drawn: run `dawn protect`, or give another --name"
                )
            inheritance.inherit(
                Heir(version, prepared.model, onnx_file.zip_maps(prepared.path)), earlier, TintOptions()
            )
        return is_protected

    def can_serve(self, home: Home, version: Registration) -> bool:
        return exhibits.is_drawn(version) or not registry.is_protected(home, version.name)

    def first_version(self, version: Registration) -> int | None:
        return exhibits.table_version(version).version if exhibits.is_drawn(version) else None

    def commitments(self, version: Registration) -> list[bytes]:
        return list(filter(None, [exhibits.self_drawn_commitment(version)]))

    def claimed_version(self, version: Registration, accusation: Accusation) -> Registration | None:
        """A later model was chosen with the table in sight, so only the first may testify."""
        if not exhibits.is_drawn(version) or accusation.grade not in (
            None,
            exhibits.document_of(version).grade,
        ):
            return None
        first = exhibits.table_version(version)
        if exhibits.may_hold_sample(version) and not accusation.may_send_sample:
            raise InvalidInput(
                f"a hearing sends the probes of {first.name} version {first.version} to the suspect, and "
                "they are rows of your sample unless you gave --probes when you protected it. If the suspect "
                "may see them, give --send-probes; if not, choose another --version, or --scheme marks"
            )
        return first

    def can_name(self, party: Party, version: Registration, scope: Scope) -> bool:
        return bool(_clients_to_test(party, version, scope))

    def claim(self, party: Party, version: Registration, accusation: Accusation) -> ReadyClaim:
        return ReadyClaim(
            *exhibits.claim(version, accusation.suspect, _clients_to_test(party, version, accusation.scope))
        )

    def add_to_contest(
        self, party: Party, model: Registration, served: int | None, opening: Opening, shown: Exhibits
    ) -> tuple[Opening, Exhibits]:
        version = exhibits.served_version(registry.versions(party.home, model.name), model, served)
        for commitment in (commitments := self.commitments(version)) + [model.commitment] * bool(commitments):
            registry.put_on_board(party.home, commitment)
        more = exhibits.design(version, model)
        if more and (numbers := client_tables.of_root(party.database, version)):
            more |= exhibits.clients(numbers)
        return opening, replace(shown, more=shown.more | more)

    def naming(self, party: Party, version: Registration, verdict: Verdict) -> Naming:
        names = client_tables.names(party.database, version)
        proved = (log.client for log in verdict.logs if log.client and log.state == "demonstrated")
        return Naming(names, [names.get(client, client) for client in proved])


def practise(
    prepared: Prepared, sample: TrainingSample, choices: TintChoices | None, progress: Progress
) -> TintReport:
    """A new design on a practice table. It refuses what `prepare` would, and keeps nothing."""
    card, choices = registry.card_of(prepared), choices or TintChoices()
    options = choices.for_model(card)
    _require_class_scores(prepared, sample, choices)
    return protection.practise(card, prepared.model, sample, options, np.random.default_rng(), progress)


def _clients_to_test(party: Party, version: Registration, scope: Scope) -> list[bytes]:
    if scope.pooled:
        return []
    found = client_tables.to_claim(party.database, version, Witness(party.judge, version), scope.clients)
    return found[scope.part[0] - 1 :: scope.part[1]]


def _require_class_scores(prepared: Prepared, sample: TrainingSample, choices: TintChoices) -> None:
    kind = prepared.model.input_kind
    rows = kind.rows(sample.sample[sample.split(kind)[0][: scores.ROWS]])
    scores.require_one_class(prepared.model, rows, choices.logits, sample.truth is not None)


def _to_inherit_from(home: Home, version: Registration, prepared: Prepared) -> Registration | None:
    """The tinted version that was served last, if this one does the same task."""
    tinted = (
        earlier for earlier in registry.most_current_first(home, version.name) if exhibits.is_drawn(earlier)
    )
    earlier = next(tinted, None)
    return earlier if earlier and inheritance.is_same_task(earlier, version.card, prepared.model) else None


def _require_applied(
    tinted: Registration, material: TrainingSample, options: TintOptions, may_change: bool
) -> None:
    """Each option must be what the table's design holds, but a new version `may_change` what it keeps."""
    card, (packed, document) = tinted.card, serving.unpack(tinted.kept(NAME) or b"")
    design = Design.unpack(packed, card).adjusted(document.adjustments, card)
    terms, given = design.terms, material.probes
    differs = {
        "--strength": options.strength not in (None, terms.strength),
        "--label-budget": options.label_budget not in (0, document.label_budget),
        "--accuracy-budget": options.accuracy_budget not in (0, document.accuracy_budget),
        "--per-client": options.per_client and not terms.client_strength,
        "--probes": given is not None and not are_among(design.probes, given, card.input_kind).all(),
        "--keep-threshold": not (may_change or set(options.thresholds) <= set(terms.thresholds)),
        "--monotone": not (
            may_change or options.monotone in (None, document.monotone_named, document.monotone)
        ),
    }
    if unapplied := [option for option, is_other in differs.items() if is_other]:
        raise InvalidInput(
            f"{' and '.join(unapplied)} cannot be applied, since {tinted.name} keeps the tint of version "
            f"{exhibits.table_version(tinted).version}: leave that out, or give --renew for a new table"
        )
