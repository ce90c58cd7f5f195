name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  binary:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make binary
      - name: Check the version and the size
        run: |
          test "$(dist/trellis --version)" = "trellis ${GITHUB_REF_NAME#v}"
          test "$(stat --format %s dist/trellis)" -lt 20000000
      - run: tar -czf "trellis-linux-${{ matrix.arch }}.tar.gz" LICENSE -C dist trellis
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: ${{ matrix.arch }}
          path: trellis-linux-*.tar.gz

  publish:
    needs: [ci, binary]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/download-artifact@634f93cb2916e3fdff6788551b99b062d0335ce0 # v5.0.0
        with:
          path: release
          merge-multiple: true
      - name: Log in
        run: |
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Publish the image
        run: |
          mkdir dist
          for arch in amd64 arm64; do
            tar -xzf "release/trellis-linux-$arch.tar.gz" -C dist trellis
            docker build --platform "linux/$arch" --build-arg BINARY=prebuilt --tag "$IMAGE:$VERSION-$arch" --push .
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Publish the chart
        run: |
          sed -i "s|^  repository: .*|  repository: $IMAGE|" charts/trellis/values.yaml
          helm package charts/trellis --version "$VERSION" --app-version "$VERSION" --destination release
          helm push "release/trellis-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the binaries
        run: |
          (cd release && sha256sum -- *gz >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --generate-notes release/*
