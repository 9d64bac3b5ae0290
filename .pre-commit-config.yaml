# The hooks use the tools of .venv, so that they agree with CI. `make lint` creates it.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: import-linter
        name: import layers
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false
