"""The name and attributes of each kind of span.

`gen_ai.*` follows OpenTelemetry's GenAI semantic conventions, and `arena.*` is Arena's own.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arena.results.steps import as_messages, as_text, tool_calls
from arena.store.manifest import AgentRecord
from arena.store.reading import StoredEpisode
from graphs.records import SESSION, Plan, Step, Transition, every_step
from scoring.traces import Branch

CONVERSATION = "gen_ai.conversation.id"
_OPERATION = "gen_ai.operation.name"
_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}
_SETTINGS: dict[str, tuple[str, type]] = {
    "temperature": ("temperature", float),
    "top_p": ("top_p", float),
    "seed": ("seed", int),
    "max_tokens": ("max_tokens", int),
    "max_completion_tokens": ("max_tokens", int),
    "reasoning_effort": ("reasoning.level", str),
}
# LiteLLM's prefixes, where the conventions have another name.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "moonshot": "moonshot_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
_UNKNOWN = "unknown"
_FINISH = {"truncated": "length", "refused": "content_filter", "error": "error"}


class Described(NamedTuple):
    name: str
    attributes: Mapping[str, Any]
    """`None` is left out."""
    is_client: bool = False


def of_plan(episode: str, plan: Plan) -> dict[str, Any]:
    """Every span has these, since most backends filter spans and not traces."""
    own = {"episode": episode, "task": plan.task, "agent": plan.agent, "item": plan.item.id}
    own |= {f"item.{name}": value for name, value in plan.item.columns.items()}
    return _ours(**own, condition=plan.condition, repeat=plan.repeat)


def of_episode(
    stored: StoredEpisode, episode: Sequence[Transition], events: list[str]
) -> Described:
    plan, has_failed = stored.plan, stored.state in ("error", "fault")
    is_estimated = any(t.seconds is not None and not t.started for t in episode)
    return Described(
        f"invoke_workflow {plan.task}",
        {_OPERATION: "invoke_workflow", "gen_ai.workflow.name": plan.task}
        | {"error.type": stored.state if has_failed else None}
        | _ours(state=stored.state, events=events, times_estimated=is_estimated or None)
        | _ours(question=plan.item.question, key=plan.item.key or None),
    )


def of_node(node: str, first: Transition, branch: Branch | None) -> Described:
    return Described(
        node, _ours(node=node, phase=first.phase, visit=first.visit, branch=branch and branch.name)
    )


def of_record(t: Transition) -> dict[str, Any]:
    return _ours(text=t.reply, facts=t.facts or None)


def of_reply(t: Transition, agent: AgentRecord | None, events: list[str]) -> Described:
    """A model that Arena called itself is a `chat`. Any other agent is an `invoke_agent`."""
    said = {"role": "assistant", "content": t.reply, "reasoning": t.reasoning}
    finish = "stop" if t.read_by else _FINISH.get(t.status, "stop")
    shared = {
        CONVERSATION: t.sent.get(SESSION),
        "gen_ai.input.messages": _messages(t.messages),
        "gen_ai.output.messages": _messages([said], finish) if t.reply or not t.error else None,
        "error.type": "_OTHER" if t.call_failed else None,
        **_usage(_not_in_steps(t)),
        **_ours(item=t.item, node=t.node, actor=t.actor, role=t.role, sample=t.sample),
        **_ours(status=t.status, answer=t.answer, confidence=t.confidence, correct=t.correct),
        **_ours(key=t.key or None, graded_by=t.graded_by, read_by=t.read_by, events=events),
        **_ours(retries=len(t.retries) or None, simulated=(agent and agent.simulated) or None),
    }
    if t.steps or t.seconds is None or not (called := _model_of(agent)):
        return _agent(t.actor, shared)
    provider, model = called
    settings = {
        f"gen_ai.request.{name}": kind(value)
        for sent, (name, kind) in _SETTINGS.items()
        if isinstance(value := t.sent.get(sent), (int, float) if kind is float else kind)
    }
    response = {"gen_ai.response.model": t.model, "gen_ai.response.finish_reasons": [finish]}
    return _chat(provider, model, shared | settings | response)


def _model_of(agent: AgentRecord | None) -> tuple[str, str] | None:
    """Its provider and model, if its spec names one."""
    if not agent or agent.simulated or agent.people or agent.parts or "command" in agent.settings:
        return None
    if match := re.fullmatch(r"(.+?)@https?://.*", agent.spec):
        # The conventions name a provider by the protocol that the client speaks.
        return "openai", match[1]
    if agent.spec == "local" or agent.spec.startswith("hf:"):
        return "huggingface", agent.spec.removeprefix("hf:")
    # Earlier releases stored no `parts` for the user's code.
    if ".py:" not in agent.spec and (match := re.fullmatch(r"(\w+)/(\S+)", agent.spec)):
        return _PROVIDERS.get(match[1], match[1]), match[2]
    return (_UNKNOWN, agent.spec) if re.fullmatch(r"[\w.-]+", agent.spec) else None


def of_step(step: Step, conversation: str | None) -> Described:
    kind, name, given, got = step["kind"], step["name"], step.get("input"), step.get("output")
    shared = {CONVERSATION: conversation, "error.type": "_OTHER" if step.get("error") else None}
    shared |= _usage(step.get("usage", {}))
    if kind == "tool":
        call = {"gen_ai.tool.call.arguments": _json(given), "gen_ai.tool.call.result": _json(got)}
        tool = {_OPERATION: "execute_tool", "gen_ai.tool.name": name}
        return Described(f"execute_tool {name}", tool | call | shared)
    if kind == "retriever":
        documents = got if isinstance(got, list) else [] if got is None else [got]
        found = {
            _OPERATION: "retrieval",
            "gen_ai.data_source.id": name,
            "gen_ai.retrieval.query.text": _json(given),
            "gen_ai.retrieval.documents": _json(
                [each if isinstance(each, dict) else {"content": each} for each in documents]
            ),
        }
        return Described(f"retrieval {name}", found | shared, is_client=True)
    if kind == "node":
        return Described(name, _ours(input=_json(given), output=_json(got)) | shared)
    asked, said = _turns(given, "user"), _turns(got, "assistant")
    finish = "tool_call" if any(each.get("tool_calls") for each in said) else "stop"
    shared["gen_ai.input.messages"] = _messages(asked)
    shared["gen_ai.output.messages"] = _messages(said, finish)
    return _chat(_UNKNOWN, name, shared) if kind == "model" else _agent(name, shared)


def _chat(provider: str, model: str, more: Mapping[str, Any]) -> Described:
    own = {_OPERATION: "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}
    return Described(f"chat {model}", {**own, **more}, is_client=True)


def _agent(name: str, more: Mapping[str, Any]) -> Described:
    own = {_OPERATION: "invoke_agent", "gen_ai.agent.name": name}
    return Described(f"invoke_agent {name}", {**own, **more})


def _not_in_steps(t: Transition) -> Mapping[str, float]:
    """Backends add up the usage of all spans, so each token stands on only one."""
    inner = [step["usage"] for step in every_step(t.steps) if "usage" in step]
    if not inner:
        return t.usage
    rest = {name: n - sum(each.get(name, 0) for each in inner) for name, n in t.usage.items()}
    return {name: n for name, n in rest.items() if n > 1e-9}


def _usage(usage: Mapping[str, float]) -> dict[str, Any]:
    tokens = {key: round(usage[name]) for name, key in _USAGE.items() if name in usage}
    return tokens | _ours(cost=float(usage["cost"]) if "cost" in usage else None)


def _turns(value: Any, role: str) -> Sequence[Mapping[str, Any]]:
    """An agent that reports its own steps may give anything as a model's input or output."""
    return [] if value is None else as_messages(value) or [{"role": role, "content": value}]


def _messages(messages: Sequence[Mapping[str, Any]], finish: str | None = None) -> str | None:
    ending = {"finish_reason": finish} if finish else {}
    return _json([{"role": m["role"], "parts": _parts(m)} | ending for m in messages] or None)


def _parts(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "response": message.get("content")}]
    texts = {"reasoning": message.get("reasoning"), "text": message.get("content")}
    parts = [{"type": kind, "content": as_text(text)} for kind, text in texts.items() if text]
    return parts + [
        {"type": "tool_call", "name": n, "arguments": a} for n, a in tool_calls(message)
    ]


def _json(value: Any) -> str | None:
    return None if value is None else as_text(value)


def _ours(**values: Any) -> dict[str, Any]:
    return {f"arena.{name}": value for name, value in values.items()}
