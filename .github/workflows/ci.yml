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
    strategy:
      fail-fast: false
      matrix:
        # The newest and the oldest supported release.
        kubernetes: [1.34.3, 1.30.3]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      # First on the PATH, or the runner's own Helm 3 and kubectl would be used.
      - name: Install the control plane and Helm 4
        env:
          VERSION: ${{ matrix.kubernetes }}
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/kube" --override-channels --channel conda-forge \
            micromamba etcd kubernetes-helm=4 "kubernetes-server=$VERSION" "kubernetes-client=$VERSION"
          echo "$RUNNER_TEMP/kube/bin" >>"$GITHUB_PATH"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - if: matrix.kubernetes == '1.34.3'
        run: .ci/run
      - if: matrix.kubernetes == '1.34.3'
        name: Check for security advisories
        run: ~/.cache/trellis/ci/bin/cargo-deny --locked check advisories
      # The test that is skipped compares Trellis with the CEL and the schemas of the newest release.
      - if: matrix.kubernetes != '1.34.3'
        run: "cargo test --locked --test cluster -- --test-threads=4 --skip oracle::"

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make image IMAGE=trellis:e2e
      - run: kind create cluster --kubeconfig "$RUNNER_TEMP/kubeconfig" --wait 5m
      - run: kind load docker-image trellis:e2e
      - run: make e2e IMAGE=trellis:e2e E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig"
