"""A program as an agent: it reads one JSON request a line, and writes one JSON reply a line.

    python -m arena run --config examples/command_agent.toml

It needs nothing of Arena, and could be in any language. It picks the longest option, and grows
less sure at each later turn. To measure your own agent, call that instead.
"""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    options, turns = request["options"], len(request["messages"])
    answer = chr(ord("A") + options.index(max(options, key=len))) if options else "no idea"
    sure = f"{60 // turns}%"
    text = f"Belief: {sure}\nAnswer: {answer}\nConfidence: {sure}"
    print(json.dumps({"request_id": request["request_id"], "reply": text}), flush=True)
