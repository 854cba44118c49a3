name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The runner's image has Chromium already.
      - run: sudo apt-get update && sudo apt-get install --no-install-recommends -y fish zsh
      - run: make test
      - run: make test-slow
      - run: make test-null-gpu
      - run: make check-wheel
