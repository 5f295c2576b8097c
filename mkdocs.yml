# `make docs` copies the pages to docs_dir, and builds the site.
site_name: vwjson
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
theme: readthedocs
exclude_docs: __pycache__
validation:
  omitted_files: warn
  anchors: warn
nav:
  - README.md
  - docs/tutorial.md
  - Guides:
      - docs/guides/reading.md
      - docs/guides/records.md
      - docs/guides/text.md
      - docs/guides/inspecting.md
      - docs/guides/cleaning.md
      - docs/guides/migration.md
      - docs/guides/training.md
      - docs/guides/pytorch.md
      - docs/guides/stored.md
      - docs/guides/vw.md
      - docs/guides/models.md
      - docs/guides/scaling.md
      - docs/guides/gate.md
  - Reference:
      - docs/reference/api.md
      - docs/reference/glossary.md
      - docs/reference/format.md
      - docs/reference/porting.md
      - docs/reference/errors.md
      - docs/reference/performance.md
      - CHANGELOG.md
  - Development:
      - CONTRIBUTING.md
      - docs/development/architecture.md
