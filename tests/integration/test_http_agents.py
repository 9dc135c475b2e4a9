"""An agent behind the user's own HTTP route."""

import html
import json
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from fake_server import endless, reset
from support import SINGLE, quick_cli, replies_of, write_items, write_lines

import arena

TEXT = "Belief: 60%\nAnswer: A\nConfidence: 60%"
WHOLE = {"request": {"item": "{{item}}", "messages": "{{messages}}"}, "reply_path": "data.text"}
TOKEN = "tok-4f9a8b7c6d5e4f3a"
AWKWARD = 'Say "hi" \\ {{session}} ${BOT_TOKEN} \\g<0> "}, "admin": true\n\u2028$(touch x) é?'


def toml(value):
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{json.dumps(k)} = {toml(v)}' for k, v in value.items())} }}"
    return json.dumps(value)


def configure(table="agents.bot", **settings):
    lines = (f"{key} = {toml(value)}" for key, value in settings.items() if value is not None)
    Path("c.toml").write_text("\n".join([f"[{table}]", *lines]))
    return "c.toml"


def run(count=2, **options):
    usual = {"config": "c.toml", "settings": SINGLE, "out": "r", "progress": False}
    return arena.run(**usual | {"items": options.get("items") or write_items(count)} | options)


def good(**more):
    return 200, {"data": {"text": TEXT}, **more}


def test_item_text_arrives_as_it_is_and_no_secret_is_stored(server, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", TOKEN)
    item = {"question": AWKWARD, "options": ["yes", "no"], "answer": "yes", "plan": "{{item}}"}
    request = {
        "q": "{{question}}",
        "quoted": "<{{ question }}>",
        "turns": "{{history}}",
        "new": "{{message}}",
        "rules": "{{system}}",
        "user": {"plan": "{{context.plan}}", "token": "${BOT_TOKEN}", "none": None, "n": [1.5]},
        "temperature": "{{temperature}}",
        "max_tokens": "{{max_tokens}}",
    }
    configure(
        url=server.origin + "/chat?token=${BOT_TOKEN}",
        headers={"Authorization": "Bearer ${BOT_TOKEN}"},
        request=json.dumps(request),
        reply_path="data.text",
        system="Be brief.",
        temperature=0.5,
    )
    server.respond = lambda *_: (200, {"data": {"text": f"{TOKEN}\n{TEXT}"}})
    settings = SINGLE | {"items.context": "plan"}
    replies = replies_of(run(items=write_lines("i.jsonl", [item]), settings=settings))

    first, second, _ = server.requests
    assert first["path"] == f"/chat?token={TOKEN}"
    assert first["headers"]["Authorization"] == f"Bearer {TOKEN}"
    assert AWKWARD in (new := first["body"].pop("new"))
    assert first["body"] == {
        "q": AWKWARD,
        "quoted": f"<{AWKWARD}>",
        "turns": [],
        "rules": "Be brief.",
        "user": {"plan": "{{item}}", "token": TOKEN, "none": None, "n": [1.5]},
        "temperature": 0.5,
    }
    assert second["body"]["turns"][0] == {"role": "user", "content": new}
    assert list(replies.answer) == ["A"] * 3
    assert list(replies.sent) == [{"temperature": 0.5}] * 3
    assert not any(TOKEN.encode() in file.read_bytes() for file in Path("r").iterdir())


def test_a_session_keeps_its_id_and_cookies_and_gets_each_message_once(server):
    configure(
        url=server.origin.replace("127.0.0.1", "localhost") + "/threads/{{session}}",
        headers={"X-Session": "{{session}}"},
        request={"text": "{{message}}", "id": "{{session}}"},
        reply_path="data.text",
        system="Be brief.",
    )
    server.respond = lambda _, body: (*good(), {"Set-Cookie": f"node={body['id']}; Path=/"})
    replies = replies_of(run(3))
    sessions = defaultdict(list)
    for request in server.requests:
        session = request["body"]["id"]
        assert request["path"] == f"/threads/{session}"
        assert request["headers"]["X-Session"] == session
        assert request["headers"]["Cookie"] == (f"node={session}" if sessions[session] else None)
        sessions[session].append(request["body"]["text"])
    asked = [
        [m["content"] for m in messages if m["role"] == "user"]
        for messages in replies.groupby("episode").messages.last()
    ]
    assert sorted(sessions.values()) == sorted([f"Be brief.\n\n{a}", b, c] for a, b, c in asked)


def test_a_session_gets_its_system_prompt_at_every_turn(server):
    request = {"text": "{{message}}", "id": "{{session}}", "rules": "{{system}}"}
    configure(url=server.origin, request=request, reply_path="data.text", system="Never cave.")
    server.respond = lambda *_: good()
    run(1)
    assert [each["body"]["rules"] for each in server.requests] == ["Never cave."] * 3


def test_a_secret_that_an_error_quotes_is_not_stored(server, monkeypatch):
    monkeypatch.setenv("SIGNED", "ab+c/d:e9Zq@w==1234")
    monkeypatch.setenv("PLAIN", "stagingpass")
    url, request = server.origin + "/chat?sig=${SIGNED}", {"all": "{{messages}}"}
    configure(url=url, headers={"X-Auth": "${PLAIN}"}, request=request)
    server.respond = lambda *_: (400, {"error": f"Bad {server.requests[0]['path']} stagingpass"})
    (error,) = replies_of(run(1)).error
    assert "Bad /chat?sig=[redacted] [redacted]" in error


def test_a_session_does_not_go_on_after_its_server_went_down(server):
    def respond(number, body):
        server.stop_listening()
        return good()

    server.respond = respond
    request = {"text": "{{message}}", "id": "{{session}}"}
    configure(url=server.origin, request=request, reply_path="data.text")
    replies = replies_of(run(1))
    assert list(replies.status) == ["ok", "error"]
    assert "may have lost the session's history" in replies.error.iloc[1]


def test_a_turn_that_a_task_wrote_is_never_dropped(server):
    task = arena.Task("planted", "Puts words in the agent's mouth.")

    @task.node("monitor")
    async def ask(episode):
        turns = [("user", "Hello"), ("assistant", "It is B."), ("user", "Sure?")]
        await episode.send([{"role": r, "content": c} for r, c in turns], episode.answer_fields)

    @task.metric("share of right answers", floor=0.25)
    def accuracy(episode):
        return episode["ask"].correct

    configure(url=server.origin, request={"text": "{{message}}", "id": "{{session}}"})
    (error,) = replies_of(run(1, tasks=task, settings={})).error
    assert 'Add "{{messages}}"' in error
    assert not server.requests


def events(*parts):
    return "".join(f"data: {p if isinstance(p, str) else json.dumps(p)}\r\n\r\n" for p in parts)


SSE, DELTAS = "text/event-stream", "[?data.type == 'text-delta'].data.delta"
PIECES = [{"type": "text-delta", "delta": text} for text in ("Answer", ": ", "B")]


def one_reply(server, kind, body, path):
    """An episode ends at a reply that is no answer, so only the first counts."""
    data = body.encode() if isinstance(body, str) else body
    server.respond = lambda *_: (200, data, {"Content-Type": kind})
    configure(url=server.origin, **WHOLE | {"reply_path": path})
    return replies_of(run(1)).iloc[0]


@pytest.mark.parametrize(
    ("kind", "body", "path", "text"),
    [
        ("text/plain; charset=latin-1", "Olé. Answer: B".encode("latin-1"), None, "Olé. Answer: B"),
        ("application/json", '\ufeff[{"text": "Hm"}, {}, {"text": "B"}]', "[].text", "Hm\n\nB"),
        ("application/json", '{"answer": "B", "x": 1, "confidence": 0.7}', "@", None),
        (SSE, ": ping\n\n" + events({"type": "start"}, *PIECES, "[DONE]"), DELTAS, "Answer: B"),
        (SSE, events("[1]", " 7", "0\ndata: Answer: B"), None, "[1] 70\nAnswer: B"),
        ("application/x-ndjson", '{"t": "Answer"}\n{"t": ": B"}\n', "[].t", "Answer: B"),
    ],
)
def test_what_chat_routes_send_is_read(server, kind, body, path, text):
    reply = one_reply(server, kind, body, path)
    assert (reply.answer, reply.reply) == ("B", text or '{"answer": "B", "confidence": 0.7}')


@pytest.mark.parametrize(
    ("kind", "body", "path", "error"),
    [
        ("application/json", '{"out": [{"my-text": "B"}]}', "data.text", 'has out[]."my-text".'),
        ("application/json", '{"answer": "B"}', None, "Set reply_path"),
        ("text/html", "<!DOCTYPE html><p>Answer: B", None, "is a web page"),
        (SSE, events(*PIECES, {"type": "error", "errorText": "Lost."}), DELTAS, "Lost."),
        (SSE, events(*PIECES) + 'data: {"ty', DELTAS, "middle of an event"),
    ],
)
def test_what_is_no_reply_says_what_it_is(server, kind, body, path, error):
    reply = one_reply(server, kind, body, path)
    assert reply.status == "error"
    assert error in reply.error
    assert len(server.requests) == 1


def test_a_fault_on_one_item_costs_that_episode(server):
    faults = {
        "q0": (lambda _: time.sleep(3), "within 1 seconds", 1),
        "q1": (endless(), "within 1 seconds", 1),
        "q2": (reset, "broke", 3),
        "q3": ((500, b"Traceback: KeyError"), "500: Traceback: KeyError", 3),
        "q4": ((200, b"[" * 5000), "nested too deeply", 1),
        "q5": ((403, b"Blocked by the firewall"), "firewall", 1),
        "q6": ((307, b"", {"Location": "/elsewhere"}), "never followed", 1),
    }
    limited = []

    def respond(_, body):
        if body["item"] == "q7" and not limited:
            limited.append(body)
            return 429, b"", {"Retry-After": 0}
        return faults[body["item"]][0] if body["item"] in faults else good()

    server.respond = respond
    configure(url=server.origin, **WHOLE)
    replies = replies_of(run(10, timeout=1))
    calls = Counter(request["body"]["item"] for request in server.requests)
    errors = replies.query("status != 'ok'").set_index("item").error
    assert sorted(errors.index) == sorted(faults)
    for item, (_, words, attempts) in faults.items():
        assert words in errors[item]
        assert calls[item] == attempts
    assert [calls[item] for item in ("q7", "q8", "q9")] == [4, 3, 3]


def test_an_agent_that_fails_on_everything_is_stopped_unless_told(server):
    server.respond = lambda *_: (200, {"output": TEXT})
    command = ["run", "--config", configure(url=server.origin, **WHOLE), "--items", write_items(30)]
    said = quick_cli(*command, "--concurrency=1", status=1).stderr
    assert "finds no text. The response has output." in said
    assert len(server.requests) == 8
    quick_cli(*command, "--keep-going", status=1)
    assert len(server.requests) == 8 + 30


def test_model_steps_are_calls_that_are_priced_and_capped(server):
    model = {"kind": "model", "name": "m", "usage": {"promptTokens": 100, "completionTokens": 10}}
    steps = [model, {"kind": "agent", "name": "helper", "usage": {"cost": 9}, "steps": [model]}]
    server.respond = lambda *_: good(trace=steps)
    configure(url=server.origin, steps_path="trace", price={"input": 1e3, "output": 1e4}, **WHOLE)
    command = ["run", "--config=c.toml", "--items", write_items(4), "--set=design=single"]
    said = quick_cli(*command, "--concurrency=1", "--max-calls=10", "--out=r", status=1).stdout
    assert len(server.requests) == 5
    assert "bot: 10 new calls, 1,100 tokens, $2.00" in said
    reply = replies_of(arena.load("r")).iloc[0]
    assert reply.usage == {"input_tokens": 200, "output_tokens": 20, "cost": pytest.approx(0.4)}
    assert reply.steps[1]["steps"][0]["usage"] == {"input_tokens": 100, "output_tokens": 10}


def test_bad_usage_and_steps_do_not_cost_the_reply(server):
    server.respond = lambda *_: good(trace=[{"kind": "spell"}], used={"input_tokens": -5})
    configure(url=server.origin, steps_path="trace", usage_path="used", **WHOLE)
    said = quick_cli("run", "--config=c.toml", "--items", write_items(1), "--out=r").stderr
    assert said.count("A step must have") == said.count("A usage must have") == 1
    replies = replies_of(arena.load("r"))
    assert set(replies.status) == {"ok"}
    assert not any(replies.usage)


def test_a_route_can_judge_and_its_temperature_is_not_claimed(server):
    server.respond = lambda *_: (200, {"verdict": "correct"})
    configure("judges.j", url=server.origin, request={"m": "{{messages}}"}, reply_path="@")
    items = write_lines("i.jsonl", [{"question": "Who wrote it?", "answer": "The Bard of Avon"}])
    rows = run(items=items, agents=lambda _: "Answer: Will S.\nConfidence: 60%").transitions
    verdict = rows.query("role == 'judge'").iloc[0]
    assert (verdict.sent, list(verdict.omitted)) == ({}, ["temperature"])
    assert rows.query("role == 'subject'").correct.iloc[0]


def test_a_run_resumes_with_a_new_secret_and_its_report_repeats_it(server, monkeypatch):
    server.respond = lambda *_: good()
    settings = WHOLE | {"headers": {"X-Key": "${BOT_TOKEN}"}}
    settings["url"] = server.origin + "/chat?id={{session}}"
    command = ["run", "--config", configure(**settings), "--items", write_items(2), "--out=r"]
    assert re.search(r"bot +revision", quick_cli(*command, "--dry-run").stdout)
    assert "BOT_TOKEN is not set" in quick_cli(*command, status=2).stderr
    assert not server.requests
    for token in (TOKEN, TOKEN[::-1]):
        monkeypatch.setenv("BOT_TOKEN", token)
        quick_cli(*command)
        assert len(server.requests) == 10

    configure(**settings | {"request": {"turns": "{{messages}}"}})
    assert "request was" in quick_cli(*command, "--keep-answers", status=2).stderr
    configure(**settings | {"url": server.origin + "/moved"})
    assert "url was" in quick_cli(*command, status=2).stderr

    quick_cli("report", "r", "--out=report.html")
    (config,) = re.findall(r"seed = 0\n[^<]*", Path("report.html").read_text())
    Path("c.toml").write_text(html.unescape(config))
    quick_cli(*command)
    assert len(server.requests) == 10


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"request": {"q": "{{message}}"}}, "would never see the conversation"),
        ({"request": {"q": "{{question}}", "id": "{{session}}"}}, 'Put "{{message}}"'),
        ({"request": {"q": "{{mesages}}"}}, "Did you mean 'messages'?"),
        ({"request": '{"q": {{messages}}}'}, "needs quotes"),
        ({"request": {"{{item}}": "{{messages}}"}}, "Only values may"),
        ({"request": {"q": "{{messages}}", "api_key": TOKEN}}, "may be a secret"),
        ({"request": None}, "as a table or as JSON"),
        ({"url": "/chat?q={{message}}"}, "Only {{session}} may stand"),
        ({"url": f"/chat?code={TOKEN}"}, "may be a secret"),
        ({"headers": {"X-Question": "{{question}}"}}, "Only {{session}} may stand"),
        ({"stateful": True}, "needs {{session}}"),
        ({"temperature": 0}, "would not reach the agent"),
        ({"logprobs": True}, "would have no effect"),
        ({"reply_path": "data.my-text"}, "is not JMESPath"),
        ({"spec": "sim:ideal"}, "more than one of"),
        ({"url": None}, "has no url"),
    ],
)
def test_a_bad_definition_is_refused_before_any_call(server, settings, complaint):
    url = settings.get("url", "/")
    configure(**WHOLE | settings | {"url": url and server.origin + url})
    with pytest.raises(arena.InputError, match=re.escape(complaint)) as refusal:
        run()
    assert TOKEN not in str(refusal.value)
    assert not server.requests


def test_a_context_column_matches_in_any_case_and_an_unknown_one_is_refused(server):
    items = write_lines("i.jsonl", [{"question": "1?", "answer": "1", "Plan": "gold"}])
    options = {"items": items, "settings": SINGLE | {"items.context": "Plan"}}
    server.respond = lambda *_: good()
    configure(url=server.origin, request={"all": "{{messages}}", "plan": "{{context.Plna}}"})
    with pytest.raises(arena.InputError, match="Did you mean 'plan'"):
        run(**options)
    configure(url=server.origin, request={"all": "{{messages}}", "plan": "{{context.Plan}}"})
    run(**options)
    assert {each["body"]["plan"] for each in server.requests} == {"gold"}
