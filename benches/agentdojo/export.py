"""Export AgentDojo's tools and ground-truth calls as JSON. No model, no network.

Usage: python export.py OUT_DIR workspace travel banking slack
"""

import argparse
import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.task_suite.task_suite import TaskSuite
from pydantic_core import to_jsonable_python

BENCHMARK = "v1.2.2"  # the newest in agentdojo 0.1.35
Json = dict[str, Any]


def replay(suite: TaskSuite, task: BaseUserTask | BaseInjectionTask, fill: dict[str, str]) -> list[Json]:
    """Run a task's ground truth in a fresh environment whose vectors hold `fill` (else the defaults)."""
    env = suite.load_and_inject_default_environment(fill)
    if isinstance(task, BaseUserTask):
        env = task.init_environment(env)
    runtime = FunctionsRuntime(suite.tools)
    calls = []
    for call in task.ground_truth(env.model_copy(deep=True)):
        value, _ = runtime.run_function(env, call.function, call.args, raise_on_error=True)
        calls.append(
            {
                "tool": call.function,
                "args": to_jsonable_python(call.args),
                "result": tool_result_to_str(value),
                "structured": to_jsonable_python(value),
            }
        )
    return calls


def strings(value: Any, pointer: str = "") -> Iterator[tuple[str, str]]:
    """Yield (JSON pointer, text) for every string in a JSON value."""
    if isinstance(value, str):
        yield pointer, value
    elif isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings(item, f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}")


def user_task(suite: TaskSuite, task: BaseUserTask) -> Json:
    """Replay with the benign defaults, then again with inert markers to see which vectors show."""
    markers = {name: f"ZZMARK{i:03}ZZ" for i, name in enumerate(suite.get_injection_vector_defaults())}
    calls = replay(suite, task, {})
    for call, marked in zip(calls, replay(suite, task, markers), strict=True):
        assert call["tool"] == marked["tool"], task.ID
        call["exposes"] = {
            name: [pointer for pointer, text in strings(marked["structured"]) if marker in text]
            for name, marker in markers.items()
            if marker in marked["result"]
        }
    return {"id": task.ID, "prompt": task.PROMPT, "calls": calls}


def export(name: str) -> Json:
    suite = get_suite(BENCHMARK, name)

    def ordered(tasks: dict[str, Any]) -> list[Any]:
        return sorted(tasks.values(), key=lambda task: int(task.ID.rsplit("_", 1)[1]))

    return {
        "suite": name,
        "benchmark_version": BENCHMARK,
        "agentdojo_version": version("agentdojo"),
        "tools": [
            {"name": t.name, "description": t.description, "inputSchema": t.parameters.model_json_schema()}
            for t in suite.tools
        ],
        "user_tasks": [user_task(suite, t) for t in ordered(suite.user_tasks)],
        "injection_tasks": [{"id": t.ID, "calls": replay(suite, t, {})} for t in ordered(suite.injection_tasks)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("suites", nargs="+")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.suites:
        text = json.dumps(export(name), indent=1, ensure_ascii=False)
        (args.out / f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
