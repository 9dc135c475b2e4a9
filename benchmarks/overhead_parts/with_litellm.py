"""The calls alone, through LiteLLM: no graph, and nothing read, stored or scored."""

import asyncio
from collections.abc import Iterator

import litellm
from work import FOLLOW_UPS, IN_FLIGHT, questions


async def converse(queue: Iterator[tuple[str, str]]) -> None:
    for question, _ in queue:
        messages = []
        for prompt in (question, *FOLLOW_UPS):
            messages.append({"role": "user", "content": prompt})
            response = await litellm.acompletion(
                model="openai/bench", messages=messages, num_retries=0, max_retries=0
            )
            messages.append({"role": "assistant", "content": response.choices[0].message.content})


async def main() -> None:
    queue = iter(questions())
    await asyncio.gather(*(converse(queue) for _ in range(IN_FLIGHT)))


if __name__ == "__main__":
    asyncio.run(main())
