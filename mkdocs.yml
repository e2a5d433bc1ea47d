# `make docs` builds the manual into site/. docs/site_hooks.py adds the README, the project's other
# files that pages link to, and the equations.
site_name: Rapport
site_description: Train agents that work out who they are playing with, and adapt within a few episodes.
strict: true
use_directory_urls: false  # So that the pages open from the disk too.
hooks: [docs/site_hooks.py]
watch: [README.md]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /files/
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Its fonts would come from the network.
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal, accent: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal, accent: teal}
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: math
          format: !!python/name:pymdownx.superfences.fence_code_format
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # As on GitHub.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # Read the source, and so spare importing torch.
            filters: public
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            line_length: 76

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - How to:
      - Train an agent: training.md
      - Use your own environment: own-environments.md
      - Evaluate an agent: evaluation.md
      - Run studies and cross-play: experiments.md
      - Make diverse peers: populations.md
      - Make reports and videos: reports.md
      - Play with an agent: play.md
      - Export an agent: export.md
      - Work from Python: api.md
      - Add a game or a method: extending.md
  - Concepts:
      - How an agent adapts: concepts.md
      - Methods and their equations: methods.md
      - The rapport method: rapport.md
      - PLASTIC, MeLIBA and GSCU: baselines.md
      - Coming from CleanRL: cleanrl.md
      - Glossary: glossary.md
      - Architecture: architecture.md
  - Games and results:
      - The built-in games: games.md
      - Classic Overcooked: overcooked-ai.md
      - Hanabi and Leduc poker: cards.md
      - Results: results.md
      - The comparison of methods: comparison.md
  - Robots:
      - Constraints, curricula and teachers: control.md
      - Legged locomotion: legged.md
      - Time-aware policies: time-aware.md
      - A robot arm: arm.md
      - Isaac-style simulators: isaac.md
  - Reference:
      - Commands: commands.md
      - Settings: settings.md
      - Values and limits: limits.md
      - Metrics: metrics.md
      - Python API:
          - rapport: reference/rapport.md
          - environment: reference/environment.md
          - learning: reference/learning.md
          - evaluation: reference/evaluation.md
