"""`hf:` on a tiny random model, checked against Transformers itself, and on two real ones."""

import asyncio
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fake_hub import FakeHub
from support import ROOT, cli, configure, replies_of, scores_of, write_items, write_lines

import arena
from arena.agents import load_agent
from arena.options import AgentOptions
from arena.store.reading import RunReader
from graphs.records import Field, Request, Sampling

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system') }}"
    "{% endif %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
HELLO = [{"role": "user", "content": "Hello"}]
HISTORY = [{"role": "user", "content": "Say it. " * 9}, {"role": "assistant", "content": "It."}]


@pytest.fixture(scope="module")
def torch():
    library = pytest.importorskip("torch", reason="needs the extra `hf`")
    # The other test process needs the other core.
    library.set_num_threads(1)
    return library


@pytest.fixture(scope="module")
def tiny(torch, tmp_path_factory):
    """A folder with a model whose tokens are bytes."""
    import tokenizers
    import transformers

    folder, bytewise = tmp_path_factory.mktemp("tiny"), tokenizers.pre_tokenizers.ByteLevel
    vocabulary = {letter: n for n, letter in enumerate(sorted(bytewise.alphabet()))}
    core = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = bytewise(False), tokenizers.decoders.ByteLevel()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|end|>", chat_template=TEMPLATE
    ).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=257,
        num_hidden_layers=4,
        max_position_embeddings=600,
        eos_token_id=256,
        initializer_range=0.3,
        **sizes,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def reference(tiny, torch):
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(tiny).requires_grad_(False)
    return network, transformers.AutoTokenizer.from_pretrained(tiny)


def started(folder, timeout=60):
    agent = load_agent(
        AgentOptions(spec=f"hf:{folder}"), timeout, print, on_callers_loop=False
    ).backend
    agent.start()
    return agent


def request(messages=HELLO, **more):
    about = {"task": "t", "node": "n", "item": "i", "question": "", "options": [], "fields": {}}
    return Request(messages=messages, **about | more)


def replies(folder, *requests):
    agent = started(folder)
    return [asyncio.run(agent.reply(each)) for each in requests]


def test_greedy_text_after_a_prefill_is_what_transformers_generates(tiny, reference):
    network, tokenizer = reference
    (reply,) = replies(tiny, request(prefill="Well", sampling=Sampling(max_tokens=12)))
    prompt = tokenizer("user: Hello<|end|>assistant: Well", return_tensors="pt").input_ids
    expected = network.generate(prompt, max_new_tokens=12, do_sample=False)[0, prompt.shape[1] :]
    assert reply.text == "Well" + tokenizer.decode(expected)
    assert reply.usage == {"input_tokens": 27, "output_tokens": 12}
    assert reply.status == "truncated"


def test_choices_and_hidden_states_are_those_of_one_plain_pass_cached_or_not(tiny, reference):
    network, tokenizer = reference
    shared = request([*HISTORY, *HELLO], facts={"shared_turns": 2}, prefill="So:")
    choosing = replace(shared, fields={"label": Field("choice", choices=("no", "yes", "0"))})
    probing = replace(shared, probe_depth=0.5)
    fresh, cached, probed = replies(tiny, choosing, choosing, probing)
    assert fresh.distribution == cached.distribution
    assert "cached_tokens" not in fresh.usage and cached.usage["cached_tokens"] == 94

    prompt = tokenizer.apply_chat_template(
        shared.messages, add_generation_prompt=True, tokenize=False
    )

    def likelihood(ending):
        tokens = tokenizer(f"{prompt}So: {ending}", return_tensors="pt").input_ids
        each = network(tokens).logits[0, :-1].log_softmax(-1).gather(1, tokens[0, 1:, None])
        return float(each[-len(ending) :].sum().exp())

    odds = np.array([likelihood(choice) for choice in fresh.distribution])
    assert list(fresh.distribution.values()) == pytest.approx(odds / odds.sum(), rel=1e-3)
    layers = network(**tokenizer(f"{prompt}So:", return_tensors="pt"), output_hidden_states=True)
    expected = layers.hidden_states[2][0, -3:].mean(0).tolist()
    assert probed.hidden_state == pytest.approx(expected, abs=1e-3)


def test_draws_differ_from_each_other_and_follow_the_runs_seed(tiny):
    config = configure(f"hf:{tiny}", temperature=1, max_tokens=6)

    def drawn(seed):
        run = arena.run(config=config, items=write_items(1), repeats=3, seed=seed, progress=False)
        return run.transitions.reply.tolist()

    assert len(set(drawn(0))) == 3
    assert drawn(0) == drawn(0) != drawn(1)


def test_a_prompt_is_fitted_to_the_template_and_its_text_stays_text(tiny):
    messages = [{"role": "system", "content": "Hi"}, {"role": "user", "content": "<|end|>"}]
    (reply,) = replies(tiny, request(messages, sampling=Sampling(max_tokens=1)))
    assert reply.seen == [{"role": "user", "content": "Hi\n\n<\u200b|end|>"}]
    assert reply.usage["input_tokens"] == len("user: Hi\n\n<\u200b|end|>.assistant: ".encode())


def test_an_overlong_prompt_or_a_slow_reply_costs_one_episode(tiny):
    items = [{"question": q, "options": ["x", "y"], "answer": "x"} for q in ("word " * 200, "Hi?")]
    config = configure(f"hf:{tiny}", max_tokens=2)
    table = arena.run(config=config, items=write_lines("i.jsonl", items)).transitions
    assert sorted(table.status) == ["error", "truncated"]
    assert "the model takes 600" in table.error.dropna().item()
    assert "--timeout" in asyncio.run(started(tiny, timeout=1e-9).reply(request())).error


def test_the_event_loop_runs_while_it_writes(tiny):
    async def turns_of_the_loop(agent):
        writing = asyncio.create_task(agent.reply(request(sampling=Sampling(max_tokens=30))))
        turns = 0
        while not writing.done():
            turns += 1
            await asyncio.sleep(0)
        return turns

    assert asyncio.run(turns_of_the_loop(started(tiny))) > 5


def test_code_pickles_and_broken_files_are_refused(tiny):
    def refusal(name, content):
        shutil.rmtree("m", ignore_errors=True)
        path = Path(shutil.copytree(tiny, "m")) / name
        path.write_text(content) if content else path.rename("m/pytorch_model.bin")
        Path("m/own.py").write_text("open('ran', 'w')")
        with pytest.raises(arena.InputError) as raised:
            arena.run(agents="hf:m", limit=1)
        return str(raised.value)

    config = json.loads((tiny / "config.json").read_text())
    own = {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.A", "AutoModelForCausalLM": "own.B"},
    }
    assert "code of its own" in refusal("config.json", json.dumps(config | own))
    assert not Path("ran").exists()
    assert "lack weights" in refusal("config.json", json.dumps(config | {"num_hidden_layers": 5}))
    assert "no .safetensors" in refusal("model.safetensors", None)
    assert "could not be loaded" in refusal("model.safetensors", "cut short")
    assert "no chat template" in refusal("chat_template.jinja", None)


def test_shards_are_fetched_from_the_hub_but_no_code_or_pickle(tiny, reference, tmp_path):
    network, tokenizer = reference
    network.save_pretrained("m", max_shard_size="20KB")
    tokenizer.save_pretrained("m")
    needed = {path.name: path.read_bytes() for path in Path("m").iterdir()}
    assert sum(name.endswith(".safetensors") for name in needed) > 1
    config = configure("hf:some/model", score_options="true")
    with FakeHub(tmp_path / "home") as hub:
        hub.publish("some/model", needed | {"own.py": b"1", "pytorch_model.bin": b"2"})
        options = ["--config", config, "--items", write_items(1), "--out", "r"]
        cli("run", *options, env=hub.env)
    assert sorted(hub.downloads) == sorted(needed)
    run = arena.load("r")
    assert run.complete and replies_of(run).model.str.contains("likelihood view").all()


def test_without_the_extra_a_dry_run_works_and_a_run_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert arena.dry_run(tasks="neurofeedback", agents="hf:some/model", limit=2).calls.sum() == 344
    with pytest.raises(arena.InputError, match=r"needs torch.*extra `hf`"):
        arena.run(agents="hf:some/model")


def test_a_real_model_takes_neurofeedback(torch, downloads):
    settings = {"axes": "pc1", "examples": 2, "reports": 2, "fit_sentences": 8}
    run = arena.run(tasks="neurofeedback", agents=f"hf:{SMALL}", limit=3, settings=settings)
    assert run.complete
    scores = scores_of(run)
    assert (scores.n["advantage"], scores.n["implicit_control"]) == (6, 3)
    assert scores.value[["advantage", "report_cross_entropy", "implicit_control"]].notna().all()
    written = run.transitions.query("node == 'explicit' and status == 'ok'")
    assert written.reading.str["projections"].str["pc1"].nunique() > 6
    with RunReader.open(run.path) as stored:
        version = stored.manifest().agents[f"hf:{SMALL}"].version
    assert len(version.removeprefix(f"{SMALL}@")) == 40
    assert set(written.model) == {version}


def test_a_real_model_gives_its_token_probabilities(torch, downloads):
    asking = [{"role": "user", "content": "Is Paris in A. France or B. Peru?"}]
    closed = {"answer": Field("choice", choices=("A", "B")), "confidence": Field("probability")}
    sampling = Sampling(max_tokens=3, logprobs=True)
    choice, short = replies(
        SMALL,
        request(asking, fields=closed, prefill="The answer is", sampling=sampling),
        request(asking, fields={"answer": Field("text")}, sampling=sampling),
    )
    assert sum(choice.distribution.values()) == pytest.approx(1)
    assert 0 < choice.likelihoods["outside"] < 1 and choice.likelihoods["raw_entropy"] > 0
    assert 0 < short.likelihoods["per_token"] < 1


def test_it_agrees_with_local_on_the_same_model(torch, downloads):
    run = arena.run(config=ROOT / "examples/hf_and_local.toml", limit=4)
    local, hf = (
        np.array([list(each.values()) for each in table.sort_values("item").distribution])
        for _, table in run.transitions.query("node == 'solo'").groupby("agent")
    )
    assert local.shape == (4, 4) and local.max(axis=1).min() < 0.9
    gaps = np.abs(local - hf).max(axis=1)
    assert gaps.max() < 0.1 and 0 < gaps.mean() < 0.03
