"""Verifies, judges and narrows a capguard token with biscuit-python, as docs/token-format.md says.

Reads one JSON request on standard input, and prints one JSON reply. The verifier keeps no state,
and knows tools' names and canonical Linux paths in ASCII.
"""

import json
import sys
from datetime import UTC, datetime, timedelta

from biscuit_auth import (
    AuthorizationError,
    AuthorizerBuilder,
    Biscuit,
    BlockBuilder,
    Fact,
    PublicKey,
)

VERDICTS = ["allow", "ask", "deny"]


def verify(text: str, root: str) -> Biscuit:
    token = Biscuit.from_base64(text, PublicKey(root))
    if "check if capguard(1);" not in token.block_source(0).splitlines():
        raise ValueError("the first block holds no capguard grant")
    return token


def fold(text: str) -> str:
    if not text.isascii():
        raise ValueError("this verifier folds only ASCII")
    return text.lower()


def fact(name: str, value: object) -> Fact:
    return Fact(name + "({value})", {"value": value})


def name_facts(name: str) -> list[Fact]:
    return [fact("name", name), fact("folded_name", fold(name).strip())]


def path_facts(path: str) -> list[Fact]:
    path = path.rstrip("/")
    spellings = {path, path.rstrip(" \t\n\v\f\r\"'")}
    folded = [fact("folded_path", fold(spelling) + "/") for spelling in spellings]
    return [fact("path", path + "/"), *folded]


def passes(token: Biscuit, facts: list[Fact]) -> bool:
    builder = AuthorizerBuilder("allow if true;")
    # The package's type stubs leave out its limits.
    limits = builder.limits()  # type: ignore[attr-defined]
    limits.max_time = timedelta(seconds=30)
    builder.set_limits(limits)  # type: ignore[attr-defined]
    for known in facts:
        builder.add_fact(known)
    try:
        builder.build(token).authorize()
    except AuthorizationError:
        return False
    return True


def judge_effect(token: Biscuit, facts: list[Fact]) -> str:
    if passes(token, [*facts, fact("approved", False)]):
        return "allow"
    return "ask" if passes(token, [*facts, fact("approved", True)]) else "deny"


def judge_call(token: Biscuit, now: datetime, tool: str, action: str, path: str) -> str:
    common = [
        fact("capguard", 1),
        fact("time", now),
        fact("platform", "linux"),
        fact("tool", tool),
    ]
    effects = [("tool", name_facts(tool)), (action, path_facts(path))]
    verdicts = [
        judge_effect(token, [*common, fact("action", name), *facts])
        for name, facts in effects
    ]
    return max(verdicts, key=VERDICTS.index)


def narrow(token: Biscuit, until: datetime, folder: str, hidden: str) -> Biscuit:
    """Confines writing to `folder`, less `hidden`, and leaves other actions as they were."""
    source = """
        check if time($t), $t < {until};
        check if action("write"), path($p), $p.starts_with({folder})
          or action($a), !{"write"}.contains($a);
        reject if action("write"), folded_path($p), $p.starts_with({hidden});
    """
    parameters = {"until": until, "folder": folder + "/", "hidden": fold(hidden) + "/"}
    return token.append(BlockBuilder(source, parameters))


def main() -> None:
    request = json.load(sys.stdin)
    now = datetime.fromtimestamp(request["now"], UTC)
    token = verify(request["token"], request["root"])
    until = now + timedelta(minutes=10)
    narrowed = narrow(token, until, request["folder"], request["hidden"])
    reply = {
        "before": [judge_call(token, now, *call) for call in request["calls"]],
        "after": [judge_call(narrowed, now, *call) for call in request["calls"]],
        "narrowed": narrowed.to_base64(),
    }
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
