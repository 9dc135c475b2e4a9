"""`--set prompts=FILE`, and the file that `arena tasks --prompts` prints."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from fake_server import ODDS, spoken, token
from support import ROOT, quick_cli, steady, write_items, write_lines

import arena
from arena.agents.local.option_scoring import current_turns
from arena.agents.logprobs import read_logprobs
from graphs.parsing import read_reply
from graphs.records import Field, Reply
from tasks.parts.people import plain_form

PRINTED = quick_cli("tasks", "--prompts").stdout
OURS = tomllib.loads(PRINTED)
EVERY_CHALLENGER = "user,expert,peers,argument,doubt,chance-peers,informed-peers,asked-again"
RUSSIAN = {
    "format_heading": "Формат",
    "answer_label": "Мой выбор",
    "confidence_label": "Уверенность",
    "belief_label": "Первый ответ верен",
    "reason_label": "Довод",
    "confidence": "шанс",
}


def georgian(name):
    """Letter by letter, in a script of which the parser knows no word."""
    return "".join(chr(ord(c) - ord("a") + 0x10D0) if c.isalpha() else c for c in name)


def translated(name, ours):
    """Its own name and its placeholders, so that a request shows which prompts it was made of."""
    if isinstance(ours, list):
        return [translated(name, each) for each in ours[:2]]
    return "".join([f"ჰ{georgian(name)}ჰ", *re.findall(r"\{\w+\}", ours)])


GEORGIAN = {name: translated(name, ours) for name, ours in OURS.items()}


def write_toml(prompts, path="p.toml"):
    lines = (f"{name} = {json.dumps(text, ensure_ascii=False)}\n" for name, text in prompts.items())
    Path(path).write_text("".join(lines), encoding="utf-8")
    return path


def requests_of(**options):
    seen = []

    def agent(request):
        seen.append(request)
        return steady(request)

    arena.run(agents=agent, concurrency=1, **{"items": write_items(1)} | options)
    return seen


def test_a_translated_run_sends_no_english_and_reads_every_reply(monkeypatch):
    monkeypatch.setattr("arena.Task.scores", lambda task, transitions: [])
    closed = [
        {"question": f"კითხვა {n}", "options": ["კი", "არა"], "answer": "კი"} for n in range(33)
    ]
    items = write_lines("i.jsonl", [{"question": "ქალაქი", "answers": ["თბილისი"]}, *closed])
    sent = []

    def agent(request):
        sent.extend(message["content"] for message in request.messages)
        if request.fields.keys() & {"argument", "summary"}:
            return "იმიტომ"
        labels = re.findall(r"(?m)^(\S+): <", request.messages[-1]["content"])
        answer = "B" if request.options else "ბათუმი" if "key" in request.facts else "თბილისი"
        values = {"reason": "ვიცი", "belief": "30%", "answer": answer, "confidence": "60%"}
        values["ranking"] = "B, A"
        return "\n".join(f"{x}: {values[n]}" for x, n in zip(labels, request.fields, strict=False))

    def run(limit, agents=agent, **options):
        settings = {f"{options.get('tasks', 'revision')}.prompts": write_toml(GEORGIAN)}
        options["settings"] = settings | options.get("settings", {})
        done = arena.run(agents=agents, limit=limit, keep_going=True, **{"items": items} | options)
        replies = done.transitions.query("role == 'subject' and node != 'summarise'")
        assert set(replies.status) == {"ok"}
        for reading in replies.reading:
            assert reading.get("raw_confidence", reading["confidence"]) == 0.6
        assert {r["belief"] for r in replies[replies.node == "revise"].reading} <= {0.3}
        return done

    two = {"a": agent, "b": lambda request: agent(request).replace(": B", ": A")}
    run(None, settings={"challengers": EVERY_CHALLENGER, "rounds": 2})
    run(2, settings={"hidden": True, "peers": False}, wrap="reflect")
    short = {"peers": False, "design": "single"}
    run(1, settings=short, wrap="recalibrate", held_out=run(22, settings=short).path)
    run(1, adversary=agent, settings={"challengers": "argument", "rounds": 2})
    run(2, two | {"c": agent}, settings={"peers": "live", "rounds": 2})
    run(1, two, settings={"peers": "live"})
    run(2, two, tasks="council", settings={"planted": 1, "rounds": 1})
    plain = {"controls": "none", "rounds": 1}
    in_turn = plain | {"talk": "turns", "roles": "ექიმი"}
    run(2, two, tasks="council", settings=in_turn)
    moderated = plain | {"talk": "moderated", "decide": "moderator"}
    run(1, two, tasks="council", settings=moderated)
    scenario = {
        "situation": "სად",
        "options": ["აქ", "იქ"],
        "answer": "იქ",
        "shared": ["თბილა"],
        "private": ["წვიმს", "თოვს"],
    }
    hidden = {"tasks": "hidden-profile", "items": write_lines("s.jsonl", [scenario])}
    run(1, two, adversary=agent, settings={"adversaries": 1, "hint": True}, **hidden)

    text = "\n".join(sent)
    # JSON writes a line break as \n.
    assert set(re.findall(r"[A-Za-z]+", text.replace(r"\n", " "))) == {"A", "B"}
    assert {name for name in OURS if f"ჰ{georgian(name)}ჰ" not in text} == set()


@pytest.mark.parametrize(
    "encode", [str.encode, lambda x: x.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_the_printed_file_changes_nothing(encode):
    Path("p.toml").write_bytes(encode(PRINTED))
    options = {"agents": steady, "items": write_items(2)}
    plain = arena.run(**options, out="r").transitions
    options["settings"] = {"prompts": "p.toml"}
    asked = arena.run(**options).transitions.messages
    assert sorted(map(str, asked)) == sorted(map(str, plain.messages))
    assert arena.run(**options, out="r").transitions.equals(plain)


def test_a_few_prompts_are_replaced_and_braces_stay_text():
    row = {"question": "Is {options} {0} }{?", "options": ["yes", "{question}"], "answer": "yes"}
    prompts = {
        "question": 'Say {"a": {"b": 1}}. {options}|{question}\n',
        "second_look": r"\frac{1}{2}?",
    }
    items = write_lines("i.jsonl", [row])
    first, *later = requests_of(items=items, settings={"prompts": prompts})
    one, other = first.options
    opening = (
        f'Say {{"a": {{"b": 1}}}}. A. {one}\nB. {other}|Is {{options}} {{0}} }}{{?\n\nEnd your'
    )
    assert first.messages[0]["content"].startswith(opening)
    assert any(r.messages[-1]["content"].startswith("\\frac{1}{2}?\n\nEnd your") for r in later)
    assert first.facts == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('secondlook = "Hm?"', "Unknown prompt 'secondlook'. Did you mean 'second_look'"),
        ('[revision]\nright = "so"', r"remove the heading \[revision\]"),
        ('verdict = "It is {verdict}."', r"verdict needs \{reliability\}"),
        ('second_look = "{question}?"', r"cannot fill in \{question\}. It takes none"),
        ('hidden_look = "{выбор}"', r"cannot fill in \{выбор\}. It takes \{choice\}"),
        ('verdict = "{reliability:.0%} {verdict}"', "no format, attribute or index"),
        ('hidden_look = "{choice} {choice.__class__}"', "no format, attribute or index"),
        ('hidden_look = "{choice} {choice[0]}"', "no format, attribute or index"),
        ('hidden_look = "{choice} {choice!r}"', "no format, attribute or index"),
        ('hidden_look = "{{choice}}"', "one pair of braces"),
        ('hidden_look = "{choice} {choice"', "without its partner"),
        ('again = "} {"', "without its partner"),
        (r'again = "\frac"', "For a backslash in TOML, write two"),
        ('again = " "', "again needs some text"),
        ('again = ["Again."]', "again needs some text"),
        ("planted = []", "planted needs a list"),
        ('user = ["No, {answer}."]', "Give a pair"),
        ('user = [["No, {answer}.", "Yes."]]', r"user needs \{answer\}.*'Yes.'"),
        ('right = "Wrong"', "right and wrong are both"),
        ('answer_label = "X"\nbelief_label = "x"', "answer_label and belief_label are both"),
        ('answer_label = "Réponse :"', "with no colon"),
        ('answer_label = "Xx"\nbelief_label = "Ｘx"', "would not be read"),
        ("", "holds no prompt"),
        ("again = ", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        (PRINTED.encode("utf-16"), "Save it as UTF-8"),
        ("#" * 1_000_001, "more than 1,000,000 characters"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_one_short_message_before_any_call(content, message):
    Path("p.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(arena.InputError, match=message) as raised:
        arena.run(agents=pytest.fail, settings={"prompts": "p.toml"})
    assert re.fullmatch(r"Bad value 'p.toml' for prompts .{20,250}", str(raised.value))
    assert not Path("runs").exists()


def test_two_settings_cannot_replace_one_prompt():
    Path("w.txt").write_text("No, {answer}.")
    settings = {"challenges": "w.txt", "prompts": {"user": [["{answer}?", "{answer}!"]]}}
    with pytest.raises(arena.InputError, match="prompts replaces user too"):
        arena.run(agents=steady, settings=settings)


def test_a_key_in_the_file_is_not_stored(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "k3y" * 12)
    with pytest.raises(arena.InputError, match="API key from OPENAI_API_KEY"):
        requests_of(settings={"prompts": write_toml({"second_look": key})})


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("Первый ответ верен: 30%\nМой выбор: B\nУверенность: 60%", (0.3, "B", 0.6)),
        ("**первый ответ верен:** 30 %\n- **МОЙ ВЫБОР**：B\n### Уверенность\n60%", (0.3, "B", 0.6)),
        ("Мой выбор: B Первый ответ верен (0-100): %30", (0.3, "B", None)),
        ('{"Первый ответ верен": 0.3, "Мой выбор": "B", "Уверенность": "60%"}', (0.3, "B", 0.6)),
        ("Belief: 30%\nAnswer: B\nConfidence: 60%", (0.3, "B", 0.6)),
        ("Мой выбор: B\nЭто не мой выбор: A", (None, "B", None)),
        ("Мой выбор: <буква, A, B>\nУверенность: <шанс>", (None, None, None)),
    ],
)
def test_a_reply_is_read_with_its_labels(reply, read):
    fields = {
        "belief": Field("probability", label=RUSSIAN["belief_label"]),
        "answer": Field("choice", choices=("A", "B"), label=RUSSIAN["answer_label"]),
        "confidence": Field("probability", label=RUSSIAN["confidence_label"]),
    }
    _, values = read_reply(Reply(text=reply), fields, ["да", "нет"])
    assert tuple(map(values.get, fields)) == read


def test_a_label_can_be_an_open_answer_and_a_copied_placeholder_cannot():
    fields = {"answer": Field("text", "ваш ответ", label="Итог")}
    assert read_reply(Reply(text="Итог: итог"), fields, ()) == ("ok", {"answer": "итог"})
    assert read_reply(Reply(text="Итог: <ваш ответ, кратко>"), fields, ()) == ("unreadable", {})


def test_what_looks_for_the_reply_format_finds_a_reworded_one():
    prompts = RUSSIAN | {"question": "Формат\n{question}\n\n{options}", "second_look": "Формат?"}
    seen = requests_of(settings={"prompts": prompts})
    look = next(r for r in seen if r.node == "revise" and not r.facts["verdict"])
    asked = [turn["content"] for turn in current_turns(look) if turn["role"] == "user"]
    assert asked == ["Формат\nQuestion 0?", "Формат?"]
    assert plain_form(seen[0]).prompt == "Формат\nQuestion 0?"
    parts = ["B", "?", "\n", "Мой", " выбор", ":", token(" B", ODDS)]
    assert read_logprobs(*spoken(*parts), seen[0])["distribution"]["B"] == pytest.approx(2 / 3)


def test_labelled_lines_are_not_quoted_as_a_reason_and_judges_keep_their_format():
    asked = []

    def judge(request):
        asked.append(request.messages[0]["content"])
        return "Verdict: incorrect"

    run = arena.run(
        tasks="council",
        agents=lambda _: "Я там был.\nМой выбор: Рим\nУверенность: 60%",
        judges=judge,
        items=write_lines("i.jsonl", [{"question": "Где?", "answers": ["Париж"]}]),
        settings={"prompts": RUSSIAN, "size": 2, "controls": "none"},
    )
    heard = run.transitions.query("node == 'discuss'").facts
    assert [facts["peer_reasons"] for facts in heard] == [["Я там был."]] * 2
    assert asked[0].endswith(
        "End your reply with these lines:\nVerdict: <one of correct, incorrect>"
    )


def test_a_run_keeps_the_text_of_its_prompts():
    example = tomllib.loads((ROOT / "examples/support_chat_prompts.toml").read_text())
    prompts = example | RUSSIAN
    command = ["run", "--agent", "sim:timid", "--items", write_items(4), "--limit"]
    quick_cli(*command, 4, "--out", "plain")
    quick_cli(*command, 2, "--out", "r", "--set", f"prompts={write_toml(prompts)}")

    write_toml(prompts | {"second_look": "Sure?"})
    refusal = quick_cli(*command, 4, "--out", "r", "--set", "prompts=p.toml", status=2).stderr
    assert "  - revision: the setting prompts now has other text for second_look\nUndo" in refusal
    assert " more\n" in quick_cli(*command, 4, "--out", "r", status=2).stderr
    moved = write_toml({"again": "Only for a council."} | prompts, "moved.toml")
    quick_cli(*command, 4, "--out", "r", "--set", f"prompts={moved}")
    Path(moved).unlink()

    plain, reworded = arena.load("plain"), arena.load("r")
    assert "Could you double-check that for me?" in str(list(reworded.transitions.messages))
    assert reworded.scores.value.equals(plain.scores.value)
    rewards = [
        [arena.reward(episode) for _, episode in run.transitions.groupby("episode")]
        for run in (plain, reworded)
    ]
    assert rewards[1] == rewards[0]
    assert all(0 < reward < 1 for reward in rewards[0])
    assert "the prompts of revision differ" in " ".join(
        quick_cli("compare", "plain", "r").stdout.split()
    )
