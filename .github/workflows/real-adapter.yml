# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Some of GitHub's hosted runners are Azure VMs that show a MANA. On one of those, or on your own
# runner, this runs the self-test. Documentation/installing.md describes the report.
name: Real adapter

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      runner:
        description: The label of a runner with Ubuntu 24.04, sudo and Docker
        default: ubuntu-24.04

permissions:
  contents: read

defaults:
  run:
    shell: bash # With pipefail, so that tee does not hide a failure.

jobs:
  self-test:
    runs-on: ${{ inputs.runner || 'ubuntu-24.04' }}
    timeout-minutes: 30
    steps:
      - name: Look for a MANA
        id: mana
        run: |
          sudo modprobe --all mana_ib ib_uverbs || true
          if compgen -G '/sys/class/infiniband/mana_*'; then
            echo found=true >>"$GITHUB_OUTPUT"
          else
            echo "::notice::This runner has no MANA that offers RDMA, so nothing was tested."
          fi

      - uses: actions/checkout@v4
        if: steps.mana.outputs.found

      # The lab needs Debian, and mount namespaces.
      - name: Build the archive
        if: steps.mana.outputs.found
        run: |
          docker run --rm --privileged --volume "$PWD:/source:ro" --volume "$RUNNER_TEMP:/output" \
            debian:13 sh -ec '
              apt-get update && apt-get install --yes python3
              cp -r /source /libmana
              archive=$(/libmana/lab package --format tar)
              cp "$archive" /output/libmana.tar.gz'

      - name: Install the distribution's libibverbs and provider
        if: steps.mana.outputs.found
        run: sudo apt-get update && sudo apt-get install --yes ibverbs-providers

      - name: Run the self-test
        if: steps.mana.outputs.found
        working-directory: ${{ runner.temp }}
        run: |
          mkdir libmana && tar -xf libmana.tar.gz --strip-components=1 -C libmana
          echo '```' >>"$GITHUB_STEP_SUMMARY"
          libmana/check-mana | tee --append "$GITHUB_STEP_SUMMARY"
