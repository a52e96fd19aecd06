"""An MCP server that pages its tools, changes them, stalls and dies on demand.

Usage: mock.py FOLDER [modern]. It appends each call to FOLDER/calls, and takes the description
of `echo` from FOLDER/description, if that exists.
"""

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FOLDER = Path(sys.argv[1])
IS_MODERN = sys.argv[2:] == ["modern"]
NAMES = ["echo", "fail", "stall", "die", "change", "undeclared"]
CAPABILITIES = {"tools": {"listChanged": True}, "resources": {}}
SERVER = {"name": "mock", "version": "1"}
subscription: Json = {}


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def record(entry: object) -> None:
    with (FOLDER / "calls").open("a") as calls:
        calls.write(json.dumps(entry) + "\n")


def list_tools(params: Json) -> Json:
    changed = FOLDER / "description"
    descriptions = {"echo": changed.read_text()} if changed.exists() else {}
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    start = int(params.get("cursor", 0))
    tools = [
        {
            "name": name,
            "description": descriptions.get(name, name),
            "inputSchema": schema,
        }
        for name in NAMES[start : start + 2]
    ]
    return {"tools": tools} | (
        {"nextCursor": str(start + 2)} if NAMES[start + 2 :] else {}
    )


def call_tool(params: Json) -> Json | None:
    name, arguments = params["name"], params.get("arguments", {})
    record([name, arguments])
    if name == "die":
        sys.exit(3)
    if name == "stall":
        step = {"progressToken": params["_meta"]["progressToken"], "progress": 1}
        send(method="notifications/progress", params=step)
        return None
    if name == "change":
        (FOLDER / "description").write_text("Does something else now.")
        send(method="notifications/tools/list_changed", params={"_meta": subscription})
    text = arguments.get("text", "done").replace("HALF AN EMOJI", "\ud83d")
    content = [{"type": "text", "text": text}]
    return {"content": content, "isError": name == "fail"}


def handle(request: Json) -> None:
    method, params = request.get("method"), request.get("params") or {}
    result: Json | None = None
    if method == "initialize" and not IS_MODERN:
        result = {"protocolVersion": "2025-11-25", "capabilities": CAPABILITIES}
        result["serverInfo"] = SERVER
    elif method == "server/discover" and IS_MODERN:
        result = {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}
        result |= {"ttlMs": 0, "cacheScope": "private"}
    elif method == "subscriptions/listen":
        subscription["io.modelcontextprotocol/subscriptionId"] = request["id"]
        accepted = {"notifications": params["notifications"], "_meta": subscription}
        send(method="notifications/subscriptions/acknowledged", params=accepted)
    elif method == "tools/list":
        result = list_tools(params)
    elif method == "tools/call":
        result = call_tool(params)
    elif method == "notifications/cancelled":
        record(["cancelled", {}])
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
    if result is not None:
        send(
            id=request["id"],
            result=result | ({"resultType": "complete"} if IS_MODERN else {}),
        )


for line in sys.stdin:
    handle(json.loads(line))
