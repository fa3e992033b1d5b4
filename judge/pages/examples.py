"""An example of each route, for the API reference. Long values are cut short with an ellipsis."""

import json

from dawn.protocol import RULES_HEADER
from dawn.verdict import RULES

_CASE, _HASH = "5f0c2e7a91b34d68a0c1e2f3a4b5c6d7", "9a41…"
_RULES = f"-H '{RULES_HEADER}: {RULES}'"
_SIGNED = f"{_RULES} -H 'Authorization: Bearer 0xA1b2….1830000000.e3b0….7c1f…'"
_TOKEN = '-H "Authorization: Bearer $TOKEN"'
_ENVELOPE = {
    "payloadType": "application/vnd.dawn-judge.…",
    "payload": "eyJ2…",
    "signatures": [{"sig": "kq3…"}],
}
_WAITING = {"case": _CASE, "state": "waiting", "note": "", "anchored": False, "page": "https://…"}
_ENTRY = {"kind": "model", "sender": "0xA1b2…", "order": 7, "block": 120, "timestamp": 1798000000}
# For each route: curl's options, the path, the answer, and the command that makes the request for you.
_EXAMPLES: dict[str, tuple[str, str, object, str]] = {
    "get /v1/openapi.json": ("", "/v1/openapi.json", {"openapi": "3.1.0", "paths": "…"}, ""),
    "get /v1/health": ("", "/v1/health", {"ready": True}, "dawn doctor"),
    "get /v1/capabilities": (_RULES, "/v1/capabilities", {"rules": RULES}, ""),
    "get /v1/attestation": ("", f"/v1/attestation?nonce={_CASE}", _ENVELOPE, "dawn join judge.json"),
    "put /v1/models/{model}": (
        f"""-X PUT {_SIGNED} -d '{{"token_digest":"{_HASH}"}}'""",
        f"/v1/models/{_HASH}",
        None,
        "dawn gateway up",
    ),
    "post /v1/draws": (
        f"""{_TOKEN} -d '{{"client":"{_CASE}","commitments":["{_HASH}"]}}'""",
        "/v1/draws",
        {"draws": [{"position": 0, "seed": "c07e…", "receipt": "41d9…"}], "wait": 0},
        "dawn gateway up",
    ),
    "get /v1/draws": (
        _TOKEN,
        "/v1/draws?start=0",
        {"length": 1, "draws": [{"client": _CASE, "commitment": _HASH}]},
        "dawn watermark status",
    ),
    "put /v1/cases/{case}": (
        f"{_SIGNED} -T filing.sealed",
        f"/v1/cases/{_CASE}?model={_HASH}",
        _WAITING,
        "dawn claim --suspect suspect.toml",
    ),
    "get /v1/cases/{case}": (
        _SIGNED,
        f"/v1/cases/{_CASE}",
        _WAITING | {"state": "decided", "verdict": _ENVELOPE},
        f"dawn case {_CASE}",
    ),
    "get /v1/cases/{case}/answers": (
        f"{_SIGNED} -o answers.sealed",
        f"/v1/cases/{_CASE}/answers",
        None,
        "dawn verdict recount verdict.json",
    ),
    "get /v1/cases/{case}/contestable": (
        "",
        f"/v1/cases/{_CASE}/contestable",
        {"claimant": _ENTRY, "grade": "witnessed", "scheme": "tint", "contest_until": 1830000000},
        f"dawn contest {_CASE} --check",
    ),
    "post /v1/cases/{case}/statements": (
        f"""{_SIGNED} -d '{{"text":"We hold a licence."}}'""",
        f"/v1/cases/{_CASE}/statements",
        None,
        f"dawn statement {_CASE} statement.txt",
    ),
    "get /v1/cases/{case}/standing": (
        "",
        f"/v1/cases/{_CASE}/standing",
        {"is_overturned": False, "contest_until": 1830000000},
        "dawn watermark status",
    ),
    "post /v1/cases/{case}/link": (
        f"-X POST {_SIGNED}",
        f"/v1/cases/{_CASE}/link",
        {"page": "https://…"},
        f"dawn revoke-link {_CASE}",
    ),
    "put /v1/payments/{transaction}": (
        f"-X PUT {_SIGNED}",
        f"/v1/payments/{_HASH}",
        {"gas": 250000},
        "dawn pay 200000",
    ),
    "put /v1/cases/{case}/retests/{retest}": (
        f"{_SIGNED} -T filing.sealed",
        f"/v1/cases/{_CASE}/retests/{_CASE[::-1]}",
        _WAITING | {"case": _CASE[::-1]},
        f"dawn retest {_CASE}",
    ),
}

SIGNING = """import hashlib, time
from eth_account import Account

def authorization(key, judge, action, body=b""):
    digest, expires = hashlib.sha256(body).digest(), int(time.time()) + 300
    domain = {"name": "dawn-judge", "version": "1"}
    domain |= {"chainId": judge["chain_id"], "verifyingContract": judge["contract"]}
    fields = {"judge": "bytes32", "action": "string", "digest": "bytes32", "expires": "uint64"}
    types = {"Request": [{"name": name, "type": kind} for name, kind in fields.items()]}
    values = dict(zip(fields, (bytes.fromhex(judge["signing_key"]), action, digest, expires)))
    signature = bytes(Account.sign_typed_data(key, domain, types, values).signature)
    return f"Bearer {Account.from_key(key).address}.{expires}.{digest.hex()}.{signature.hex()}\""""


def of(site: str) -> dict[str, dict[str, str]]:
    return {
        route: {
            "request": " ".join(filter(None, ["curl", options, f"'{site}{path}'"])),
            "answer": "" if answer is None else json.dumps(answer, ensure_ascii=False),
            "command": command,
        }
        for route, (options, path, answer, command) in _EXAMPLES.items()
    }
