name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages.
    container: rust:1.95-trixie
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  crates:
    runs-on: ubuntu-24.04
    container: rust:1.95-trixie
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-deny
      - run: make licences crates

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [checks, crates]
    runs-on: ubuntu-24.04
    # It has glibc 2.28, and a CUDA whose output runs on drivers before 580.
    container: nvidia/cuda:12.8.1-devel-rockylinux8
    timeout-minutes: 120
    steps:
      - run: dnf install -y epel-release git && dnf install -y dpkg
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/
