site_name: rolecast
site_description: Semantic role labeling from a few annotated sentences and a lot of raw text
site_dir: build/site
strict: true

theme:
  name: material
  font: false # A web font would be requested from a third party.
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - tutorial.md
  - Guides:
      - labelers.md
      - python.md
      - integrations.md
      - expanding.md
      - review.md
      - evaluation.md
      - languages.md
      - scale.md
  - Reference:
      - api.md
      - tables.md
      - formats.md
      - documents.md
      - exchange.md
      - models.md
      - downloads.md
  - Background:
      - encoder.md
      - how-it-works.md
      - results.md
      - paper.md
      - speed.md
