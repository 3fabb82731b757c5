# Runs the README's commands, and the linters, on a fresh Debian.
name: CI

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
  bootstrap:
    name: ${{ matrix.target }} on Debian ${{ matrix.debian }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { debian: 12, target: demo }
          - { debian: 13, target: demo }
          - { debian: 12, target: check }
          - { debian: 12, target: lint }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # The runners have Ubuntu, and the tests need Debian 12, hence the container. It must be able
      # to load BPF and make cgroups, and to see the same pids and cgroups as the kernel does.
      # The checkout is copied so that root owns it, as git requires.
      - name: ./bootstrap ${{ matrix.target }}
        env:
          DEBIAN: ${{ matrix.debian }}
          TARGET: ${{ matrix.target }}
        run: |
          docker run --rm --privileged --pid=host --cgroupns=host \
            --volume /sys/fs/cgroup:/sys/fs/cgroup --volume "$PWD:/checkout:ro" \
            --env WERROR=-Werror "debian:$DEBIAN" \
            sh -ec "cp -r /checkout /brprof; cd /brprof; ./bootstrap $TARGET"
