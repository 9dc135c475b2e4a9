# A pattern takes the pages that are not named, so a new page needs no line here.
append_unmatched: true
ignore: source
nav:
  - {glob: "index*.md", ignore_no_matches: true}
  - Tutorials:
      - tutorial.md
      - {glob: "*-tutorial.md", ignore_no_matches: true}
      - debate-or-vote.md
  - How to:
      - Connect an agent: [agents.md, agents/python.md, agents/endpoints.md, "agents/*.md"]
      - Choose questions: [items.md, "items/*.md"]
      - Run experiments: [runs.md, runs/report.md, runs/viewer.md, runs/spending.md, "runs/*.md", scale.md]
      - Use the scores: [scores.md, "scores/*.md"]
      - extending.md
  - Tasks:
      - tasks.md
      - Each task: [tasks/revision.md, tasks/calibration.md, tasks/council.md, "tasks/*.md"]
  - Background:
      - concepts.md
      - validity.md
      - limits.md
      - performance.md
  - Reference:
      - "reference/*.md"
      - format.md
      - development.md
