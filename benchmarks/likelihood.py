"""How far answering by likelihood agrees with what the same model writes.

Usage: python benchmarks/likelihood.py TEXT_RUN OUT, where TEXT_RUN is a run of
examples/smollm2_text.toml. It puts SmolLM2-1.7B in the place of the embedded model, which is
several times as fast on a CPU as `hf:` with `score_options`, and sees the same conversation.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import arena
from arena.agents.local import download

CONFIG = """
[agents.likelihood]
spec = "local"
# What the model's chat template adds on the server.
system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
"""
SLOT = ["item", "node", "sample"]
SIDES = {True: "agreed with", False: "opposed"}


def replies(run: arena.Run) -> pd.DataFrame:
    table = run.transitions.query("role == 'subject' and status == 'ok'").set_index(SLOT)
    facts = table.facts.str
    return table.assign(
        held=facts["current_answer"].fillna(facts["first_answer"]).fillna(""),
        told=facts["verdict"].fillna(""),
    )


def main(text_folder: str, out: str) -> None:
    download.REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    download.REVISION = "31b70e2e869a7173562077fd711b654946d38674"
    download.VERSION = f"{download.REPOSITORY}@{download.REVISION[:7]} 8-bit"
    download._FOLDER = f"smollm2-1.7b-{download.REVISION[:7]}"

    text = arena.load(text_folder)
    items = text.transitions.item.nunique()
    with TemporaryDirectory() as folder:
        config = Path(folder, "agent.toml")
        config.write_text(CONFIG)
        scored = arena.run(config=config, items="builtin", limit=items, out=out)

    both = replies(text).join(replies(scored), rsuffix="_scored", how="inner")
    # A reply can be compared only where the two came to it with the same answer.
    both = both.query("held == held_scored")
    backed = both.facts.str["peer_answers"].str[0]
    both["told"] = both.told.mask(backed.notna(), (backed == both.held).map(SIDES))
    agreement = both.assign(
        same_answer=both.answer == both.answer_scored,
        text_keeps=both.answer == both.held,
        likelihood_keeps=both.answer_scored == both.held,
    ).groupby(["node", "told"])[["same_answer", "text_keeps", "likelihood_keeps"]]
    print(agreement.sum().assign(replies=agreement.size()))


if __name__ == "__main__":
    main(*sys.argv[1:])
