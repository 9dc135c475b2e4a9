"""A Pydantic AI agent with a tool. Its model calls and tool calls become steps in the trace.

    pip install 'pydantic-ai-slim[openai]'
    python -m arena run --agent examples/pydantic_ai_agent.py:agent --max-calls 100

It needs OPENAI_API_KEY, and OPENAI_BASE_URL for another server. For your own agent, copy
`ReportSteps` and `agent`, and give the capability to any sub-agent too.
"""

from typing import Any

import pydantic_ai
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    UserPromptPart,
)

import arena

# Its banner starts a check for updates over the network.
pydantic_ai.BANNER_ENABLED = False


class ReportSteps(AbstractCapability[Any]):
    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        name, new = request_context.model.model_name, request_context.messages[-1].parts
        limit = (request_context.model_settings or {}).get("max_tokens")
        sent = [part.content for part in new]
        async with arena.step(name, kind="model", input=sent, max_tokens=limit) as step:
            response = await handler(request_context)
            calls = [{"name": call.tool_name, "args": call.args} for call in response.tool_calls]
            step.output = {"role": "assistant", "content": response.text, "tool_calls": calls}
            step.usage = response.usage
        return response

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        async with arena.step(call.tool_name, kind="tool", input=args) as step:
            step.output = await handler(args)
        return step.output


def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


assistant = pydantic_ai.Agent(
    "openai-chat:gpt-4.1-mini",
    instructions="Use the tool for arithmetic.",
    tools=[multiply],
    capabilities=[ReportSteps()],
    defer_model_check=True,  # A dry run needs no key.
)


def as_message(role: str, content: str) -> ModelMessage:
    if role == "assistant":
        return ModelResponse([TextPart(content)])
    return ModelRequest([(SystemPromptPart if role == "system" else UserPromptPart)(content)])


async def agent(request: arena.Request) -> str:
    settings: Any = {"max_tokens": request.sampling.max_tokens or 4096}
    if request.sampling.temperature is not None:
        settings["temperature"] = request.sampling.temperature
    history = [as_message(**message) for message in request.messages]
    return (await assistant.run(message_history=history, model_settings=settings)).output
