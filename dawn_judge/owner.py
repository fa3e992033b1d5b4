"""An owner's way in: from a model's file to a verdict."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference import onnx_tables
from dawn.protocol import Identity
from dawn.schemes.tint import NAME as TINT
from dawn.schemes.tint import export
from dawn.service import files
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.symmetry.seeds import Seed
from dawn.verdict import Grade
from dawn_judge import reading, suspects
from dawn_judge.conversion import estimators
from dawn_judge.reading import ModelOptions
from dawn_judge.results import Decision, Protected
from dawn_judge.suspects import Described
from judge.pages import documents
from judge.pages.record import File, Record
from victim_api import (
    calibration,
    cases,
    clients,
    defence,
    judge_client,
    publishing,
    registry,
    schema,
    schemes,
)
from victim_api.chat import folder as chat_folder
from victim_api.chat import kept as chat_tint
from victim_api.chat.protection import ChatChoices
from victim_api.intake import samples, training_sample
from victim_api.intake.samples import Source
from victim_api.owner_scheme import Accusation, Report, Scope
from victim_api.tint import owner as tint
from victim_api.tint import rehearsal
from victim_api.tint.rehearsal import Rehearsal


class Owner:
    """The owner of some models, whose secrets and verdicts are kept in one folder.

    Every method raises `InvalidInput` if what it is given is bad, and loses nothing then. One that needs the
    judge or the board raises `Unavailable` if that does not answer. Messages name the command line's options.

    Args:
        home: That folder. It is made when it is first needed.
        database: A PostgreSQL URL for clients and marks, in place of a file in the home.
        progress: Called with a few words at each slow step.
    """

    def __init__(
        self, home: str | Path, database: str | None = None, progress: Callable[[str], None] = lambda _: None
    ) -> None:
        self._home, self._url, self._progress = Home(Path(home).expanduser()), database, progress
        self._home.require_whole()

    @cached_property
    def _database(self) -> Database:
        return schema.connect(self._home, self._url)

    def protect(
        self,
        model: str | Path | Any,
        sample: Source,
        *,
        truth: str | Path | Sequence[Any] | np.ndarray | None = None,
        truth_column: str | None = None,
        probes: Source | None = None,
        name: str | None = None,
        scheme: str = TINT,
        options: Any = None,
        renew: bool = False,
        max_cost: Mapping[str, float] | None = None,
        seed: str | Path | None = None,
        dry: bool = False,
        rehearse: bool = False,
        **model_options: Unpack[ModelOptions],
    ) -> Protected:
        """Give a model a watermark, before anyone can query it. A retrained one inherits its watermark.

        Args:
            model: An ONNX, LightGBM, XGBoost or CatBoost file, a Hugging Face folder, or a fitted
                scikit-learn estimator.
            sample: 2,000 or more typical inputs: an array, a data frame, a list of texts, or a path. For a
                chat model, 30 or more prompts: each a text or a list of messages.
            truth: The sample's true classes, values, tags or relevance, which add to the costs that are
                measured. A regression needs them.
            truth_column: The column of the sample that holds them, or several as "a,b".
            probes: Inputs that a suspect may see. A table gets synthetic ones by default.
            name: By default the file's stem. A known name gets a new version.
            scheme: The kind of watermark.
            options: That scheme's: a `TintChoices`, or for a chat model a `ChatChoices`.
            renew: Draw a new secret, where the version would inherit one.
            max_cost: Limits on the report's `measures()`, such as {"log-loss": 0.02}.
            seed: The seed file from which the model was initialised.
            dry: Only measure the cost of a new tint on a practice table. The result has version 0.
            rehearse: End with a rehearsal on the sample, if the tint has had none. It is slow.
            **model_options: `labels`, `output`, `shape`, `scale`, `columns`, `tokenizer`, `embedding`
                and `kind`.

        Returns:
            The version that is served from now on, and its cost.

        Raises:
            InvalidInput: The model cannot be protected as it is, an option cannot be applied, or a cost is
                too high. The version before then stays.
        """
        if not isinstance(model, str | Path):
            self._progress("converting the estimator to ONNX")
            model = estimators.onnx_of(model, sample)
        if isinstance(options, ChatChoices) or chat_folder.is_chat(Path(model)):
            from dawn_judge.chat import running

            others = {"truth": truth, "truth_column": truth_column, "seed": seed, **model_options}
            _require_for_chat(options, [option for option, value in others.items() if value is not None])
            return running.protect(
                self._home,
                Path(model),
                name,
                sample,
                probes,
                options or ChatChoices(),
                renew=renew,
                dry=dry,
                max_cost=max_cost or {},
                progress=self._progress,
            )
        prepared = reading.prepared(model, self._progress, **model_options)
        given = training_sample.read(prepared, sample, truth, truth_column, probes)
        if dry:
            report: Report = tint.practise(prepared, given, options, self._progress)
            publishing.require_cheap(report, max_cost or {})
            return Protected(registry.name_for(prepared.path, name), 0, "", None, report)
        choice, origin = (
            calibration.Choice(sample=given.sample),
            files.read(Path(seed), Seed) if seed else None,
        )
        request = publishing.Request(prepared, name, choice, origin, renew, max_cost or {})
        done = publishing.protect(self._home, request, schemes.named(scheme), given, options, self._progress)
        protected = Protected.of(*done)
        if rehearse and scheme == TINT and not rehearsal.last(done[0]):
            try:
                return replace(protected, rehearsal=self._rehearsed(done[0], given.sample, None))
            except InvalidInput as error:  # the tint is kept all the same
                return replace(protected, why_not_rehearsed=str(error))
        return protected

    def export(
        self,
        path: str | Path,
        *,
        model: str | None = None,
        version: int | None = None,
        drop: Sequence[str] = (),
    ) -> Path:
        """Write a model with its tint inside, for any ONNX server. The file is as secret as a key.

        For a chat model it holds the tint alone, for the processors in `dawn_judge.chat`.

        Args:
            path: The file to write, which must not exist.
            model: Its name, if the home has several.
            version: By default the one that is served.
            drop: Outputs to leave out.

        Returns:
            The path.

        Raises:
            InvalidInput: The version has no tint, or an output would give the untinted scores away.
        """
        own, path = registry.current(self._home, model, version), Path(path)
        if path.exists():
            raise InvalidInput(f"{path} exists already")
        if own.card.is_chat:
            _require_for_chat(None, ["drop"] * bool(drop))
            files.write(path, chat_tint.tint_of(own).pack())
        elif kept := own.kept(TINT):
            files.write(path, export.tinted_model(own.file(), own.card, kept, drop))
        else:
            raise InvalidInput(f"{own.name} version {own.version} has no tint: run `dawn protect` first")
        return path

    def rehearse(
        self,
        sample: Source,
        *,
        queries: int | None = None,
        model: str | None = None,
        version: int | None = None,
    ) -> Rehearsal:
        """Copy the tinted model in several ways, and count what each copy would score at a hearing.

        Args:
            sample: Typical inputs, from which the thieves' queries are taken.
            queries: How many they make. By default all that the sample allows, up to 25,000.
            model: Its name, if the home has several.
            version: By default the one that is served.

        Returns:
            The `bits` of each of its `copies`, and whether it `convicts()` them all.

        Raises:
            InvalidInput: The version has no tint, or the sample is too small.
        """
        own = registry.current(self._home, model, version)
        if own.card.is_chat:
            raise InvalidInput(
                "a chat model cannot be rehearsed: `dawn study run chat` distils real students"
            )
        rows = samples.read(sample, own.model().input_kind, onnx_tables.every_category(own.file())).rows
        return self._rehearsed(own, rows, queries)

    def _rehearsed(self, own: registry.Registration, rows: samples.Rows, queries: int | None) -> Rehearsal:
        threshold = judge_client.pinned_threshold(self._home)
        return rehearsal.rehearse(own, rows, queries, np.random.default_rng(), self._progress, threshold)

    def rollback(self, *, model: str | None = None, to: int | None = None) -> int:
        """Serve an earlier version again, exactly as it was served, until the next one is published.

        Args:
            model: Its name, if the home has several.
            to: The version. By default the one before that which is served.

        Returns:
            That version. A running gateway takes it up on SIGHUP.

        Raises:
            InvalidInput: There is no such version, or it lacks the model's protection.
        """
        return publishing.roll_back(self._home, model, to).version

    def add_client(self, name: str) -> str:
        """Let a client use the gateway.

        Args:
            name: By which a verdict may single it out.

        Returns:
            Its API key, which is not kept.

        Raises:
            InvalidInput: It has a key already.
        """
        return clients.add(self._database, name)

    def join(self, judge: str | Path, *, rpc: str | None = None, max_fee: float | None = None) -> Identity:
        """Pin a judge's keys and code, and put the models that were protected without one on its board.

        Args:
            judge: The `judge.json` that its operator published.
            rpc: An Ethereum node of its chain, unless that is a development one.
            max_fee: The most to pay for a unit of gas, in gwei. At first it is 200.

        Returns:
            The judge's identity.

        Raises:
            InvalidInput: The judge is not the one in the file, or the home belongs to another board.
            Unavailable: The judge or the chain does not answer. It is safe to join again.
        """
        identity = judge_client.join(self._home, Path(judge), rpc, max_fee)
        for version in filter(publishing.schemes_commitments, registry.every(self._home)):
            self._progress(f"putting {version.name} version {version.version} on the board")
            publishing.put_on_board(self._home, version)
        return identity

    def claim(
        self,
        suspect: Described,
        *,
        clients: Sequence[str] = (),
        pooled: bool = False,
        part: tuple[int, int] = (1, 1),
        model: str | None = None,
        version: int | None = None,
        scheme: str | None = None,
        grade: Grade | None = None,
        send_probes: bool = False,
    ) -> Decision:
        """Have the judge test a suspect, and wait. It tries each scheme and version until one convicts.

        Args:
            suspect: Its description, such as {"url": ..., "model": ...}, or a TOML file of that. Or a
                model's file or folder, which the judge then runs in its sandbox.
            clients: Test only these clients' watermarks. By default every client's.
            pooled: Test only what all clients share.
            part: One part of a sweep that is too large for one case, such as (2, 5).
            model: Its name, if the home has several.
            version: By default each, newest first.
            scheme: By default the tint, and then marks.
            grade: By default the best that there is.
            send_probes: Let the suspect see an older tint's probes, which may be rows of the sample.

        Returns:
            The case that convicts, or else the first. A suspect that cannot be reached is `inconclusive`.

        Raises:
            InvalidInput: There is nothing to claim with, or the home has joined no judge.
        """
        decisions = []
        described, file = suspects.read(suspect, self._progress)
        accusation = Accusation(described, Scope(clients, pooled, part), grade, send_probes, file)
        for filed in cases.claims(self._home, self._database, accusation, model, version, scheme):
            decisions.append(replace(self.case(filed.case), version=filed.version, lost=filed.lost))
            found = decisions[-1].verdict
            if decisions[-1].outcome == "demonstrated" or (found.queries and not found.triggers_shown):
                break  # another case would convict no more, or would not reach the suspect either
        main = next((decision for decision in decisions if decision.outcome == "demonstrated"), decisions[0])
        return replace(main, others=tuple(decision for decision in decisions if decision is not main))

    def contest(
        self,
        case: str,
        file: str | Path,
        *,
        model: str | None = None,
        version: int | None = None,
        anyway: bool = False,
    ) -> Decision:
        """As the accused, contest a verdict with the registered model that the API served, and wait.

        Args:
            case: The verdict's.
            file: That model's file or folder. An estimator's is `model.onnx` in its version's folder.
            model: Its name, if the file is registered under several.
            version: The one that was served, if the file has had several tints or logs of marks.
            anyway: File it even if it cannot succeed. A lost contest adds a second verdict.

        Returns:
            The contest's verdict: `overturned` if it succeeded.

        Raises:
            InvalidInput: The file is not registered, or the contest cannot succeed.
        """
        path = reading.onnx_of(file, self._progress)
        defence.prospect(self._home, self._database, case, path, model).require(anyway)
        return self.case(cases.contest(self._home, self._database, case, path, model, version))

    def case(self, case: str) -> Decision:
        """Wait for the verdict of a case that this home is party to, and save it with its page.

        Args:
            case: Its 32 hexadecimal digits.

        Returns:
            The verdict, and all that has followed it.

        Raises:
            InvalidInput: The home is party to no such case.
            Unavailable: The judge has been away for two minutes. The case stays filed.
        """
        once = cache(lambda note: self._progress(f"case {case}: {note}"))
        decided = cases.await_verdict(self._home, case, once)
        state, identity = decided.state, files.read(self._home.judge, Identity)
        assert state.verdict is not None
        known = Record(
            as_of=int(time.time()),
            contest_until=state.contest_until,
            later=state.later or [],
            statements=state.statements or [],
            judge_asked=True,
        )
        record = File(state.verdict, identity, known)
        files.write(decided.file.with_suffix(".html"), documents.page_of(record, False).encode())
        naming = cases.naming(self._home, self._database, decided.verdict)
        return Decision(record, decided.file, state.page, state.anchored, naming)


def _require_for_chat(options: Any, others: list[str]) -> None:
    if others:
        raise InvalidInput(f"--{others[0].replace('_', '-')} cannot be applied to a chat model")
    if not isinstance(options, ChatChoices | None):
        raise InvalidInput("the options of a chat model are a `ChatChoices`")
