name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: .ci/run
      - name: Check for security advisories
        run: ~/.cache/trellis/ci/bin/cargo-deny --locked check advisories

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make image IMAGE=trellis:e2e
      - run: kind create cluster --kubeconfig "$RUNNER_TEMP/kubeconfig" --wait 5m
      - run: kind load docker-image trellis:e2e
      - run: make e2e IMAGE=trellis:e2e E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig"
