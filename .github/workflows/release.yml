name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  linux:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: scripts/release x86_64 aarch64
      - run: sudo sysctl kernel.perf_event_paranoid=2 kernel.yama.ptrace_scope=0 && scripts/check-install
      - run: gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md target/packages/*.tar.gz target/packages/*.deb
        env:
          GH_TOKEN: ${{ github.token }}
  file-commands:
    strategy:
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo run --locked -- report crates/jfr/tests/fixtures/version-1.jfr
