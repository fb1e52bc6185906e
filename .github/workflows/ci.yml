name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # The tests are written for Debian 12, and make network namespaces.
    container:
      image: rust:1.100-bookworm
      options: --privileged --init --shm-size=1g
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: |
          git config --global --add safe.directory "$PWD"
          rustup component add clippy rustfmt
          .ci/run
          scripts/test audit
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: target/dist

  windows:
    needs: linux
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
      - run: rustup update stable
      - run: cargo test --locked --workspace
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: dist
      - name: Redirect a program with the packaged vlan.exe
        run: |
          Expand-Archive (Get-Item dist/*.zip) unpacked
          & (Get-Item unpacked/*/vlan.exe) doctor

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [linux, windows]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: packages
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
