"""An OpenAI Agents SDK agent with a tool. Its model calls and tool calls become steps in the trace.

    pip install openai-agents
    python -m arena run --agent examples/openai_agents_agent.py:agent --max-calls 100

It needs OPENAI_API_KEY, and OPENAI_BASE_URL for another server. For your own agent, copy the two
classes and `agent`. An agent that is used as a tool needs the same model class and hooks.
"""

from contextlib import ExitStack
from functools import cache
from typing import Any

import agents
from openai import AsyncOpenAI

import arena

# The SDK would upload every prompt and reply to OpenAI's trace store.
agents.set_tracing_disabled(True)


class ReportedModel(agents.OpenAIChatCompletionsModel):
    """The SDK's hooks are not told of a model call that fails, but its model is."""

    async def get_response(
        self, system_instructions: Any, input: Any, model_settings: Any, *args: Any, **kwargs: Any
    ) -> Any:
        limit = model_settings.max_tokens
        async with arena.step(self.model, kind="model", input=input, max_tokens=limit) as step:
            response = await super().get_response(
                system_instructions, input, model_settings, *args, **kwargs
            )
            text = "".join(agents.ItemHelpers.extract_text(each) or "" for each in response.output)
            asked = [each for each in response.output if each.type == "function_call"]
            calls = [{"name": call.name, "args": call.arguments} for call in asked]
            step.output = {"role": "assistant", "content": text, "tool_calls": calls}
            step.usage = response.usage
        return response


class ReportTools(agents.RunHooks):
    def __init__(self) -> None:
        self.running: dict[str, tuple[ExitStack, Any]] = {}

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        block = ExitStack()
        step = block.enter_context(arena.step(tool.name, input=context.tool_arguments))
        self.running[context.tool_call_id] = block, step

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        block, step = self.running.pop(context.tool_call_id)
        step.output = result
        block.close()


@agents.function_tool
def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


assistant = agents.Agent("assistant", instructions="Use the tool for arithmetic.", tools=[multiply])


@cache
def model() -> ReportedModel:
    """Built at the first request, since a dry run needs no key."""
    return ReportedModel("gpt-4.1-mini", AsyncOpenAI())


async def agent(request: arena.Request) -> str:
    settings = agents.ModelSettings(
        temperature=request.sampling.temperature, max_tokens=request.sampling.max_tokens or 4096
    )
    # This model also serves any agent that gets a handoff.
    config = agents.RunConfig(model=model(), model_settings=settings)
    run = await agents.Runner.run(
        assistant, request.messages, hooks=ReportTools(), run_config=config
    )
    return run.final_output
