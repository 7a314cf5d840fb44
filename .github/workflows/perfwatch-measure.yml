# Measures what the calling event stands for: a pull request, a request in a comment, or main.
# It leaves run files as artifacts, for perfwatch-publish.yml.
# Written by `perfwatch init`, as version 3. `perfwatch doctor` says when to renew it.
name: perfwatch measure

on:
  workflow_call:
    inputs:
      requirement:
        description: Where pip gets perfwatch, as a URL or a path. The bare name is another project.
        type: string
        required: true
      suite:
        description: Keeps several suites or runners apart.
        type: string
        default: default
      # Set these two here, alike in perfwatch-measure.yml and perfwatch-publish.yml.
      # Repository variables would not do: a fork's run gets none.
      config:
        description: asv's configuration, or a program's perfwatch.toml.
        type: string
        default: "asv.conf.json"
      # A fork can edit this file, so before you name a runner, require approval for all external
      # contributors under Settings > Actions > General.
      runner:
        description: The label of the project's own runner. With one, a fork is measured on request only.
        type: string
        default: ""
      environment-tool:
        description: asv's environment_type, or none for a program.
        type: string
        default: virtualenv
      pythons:
        description: The versions in asv's "pythons", with spaces between them, for virtualenv.
        type: string
        default: ""
      shards:
        description: The number of measuring jobs.
        type: number
        default: 1
      bench:
        description: A regular expression for the rows to measure.
        type: string
        default: ""
      budget:
        description: The seconds that each shard may spend measuring a pull request.
        type: string
        default: ""
      time-limit:
        description: The seconds after which a shard stops, and keeps what is finished.
        type: number
        # A hosted runner ends a job after six hours, and your own after five days.
        default: 19800
      require-gpu:
        description: Whether there is no verdict if `runner` has a GPU that the benchmarks do not use.
        type: boolean
        default: true
      setup:
        description: Shell commands before the measuring, which install a compiler or load modules.
        type: string
        default: ""
    secrets:
      database:
        description: A PostgreSQL URL. Without one, results are kept on the data branch.
        required: false

permissions: {}

env:
  REQUIREMENT: ${{ inputs.requirement }}
  PERFWATCH_CONFIG: ${{ inputs.config }}
  PERFWATCH_SUITE: ${{ inputs.suite }}

jobs:
  plan:
    # On other events, such as a review, a fork's own workflow can be the caller.
    if: >-
      contains(fromJSON('["push", "schedule", "workflow_dispatch", "issue_comment"]'), github.event_name)
      || (github.event_name == 'pull_request'
      && (inputs.runner == '' || github.event.pull_request.head.repo.full_name == github.repository))
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: read
    outputs:
      commits: ${{ steps.plan.outputs.PERFWATCH_COMMITS }}
      base: ${{ steps.plan.outputs.PERFWATCH_BASE }}
      checks: ${{ steps.plan.outputs.PERFWATCH_CHECKS }}
      parts: ${{ steps.plan.outputs.PERFWATCH_PARTS }}
      minutes: ${{ steps.timeout.outputs.minutes }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          # The whole history of this ref. 0 would fetch every branch, and so all stored results.
          fetch-depth: 2147483647
          fetch-tags: true
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install perfwatch
        run: |
          uv venv --no-config --no-project --python 3.12 "$RUNNER_TEMP/perfwatch"
          uv pip install --no-config --python "$RUNNER_TEMP/perfwatch" "$REQUIREMENT" "psycopg[binary]"
          mkdir "$RUNNER_TEMP/perfwatch/command"
          ln -s ../bin/perfwatch "$RUNNER_TEMP/perfwatch/command"
          echo "$RUNNER_TEMP/perfwatch/command" >> "$GITHUB_PATH"
      - id: plan
        run: perfwatch ci plan >> "$GITHUB_OUTPUT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PERFWATCH_DB: ${{ secrets.database }}
          PERFWATCH_SHARDS: ${{ inputs.shards }}
      # Expressions cannot compute. The extra minutes are for installing and uploading.
      - id: timeout
        run: echo "minutes=$((TIME_LIMIT / 60 + 30))" >> "$GITHUB_OUTPUT"
        env:
          TIME_LIMIT: ${{ inputs.time-limit }}

  # The one job that runs the project's code. It gets no secret.
  measure:
    needs: plan
    if: needs.plan.outputs.commits != '' || needs.plan.outputs.checks != ''
    runs-on: ${{ inputs.runner || 'ubuntu-24.04' }}
    timeout-minutes: ${{ fromJSON(needs.plan.outputs.minutes) }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        # nektos/act reads this even where the plan was skipped.
        part: ${{ fromJSON(needs.plan.result == 'success' && needs.plan.outputs.parts || '[1]') }}
    steps:
      # A comment's event has only main. The next checkout keeps the commits that this one fetches.
      - if: github.event_name == 'issue_comment'
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.plan.outputs.commits }}
          persist-credentials: false
          fetch-depth: 2147483647
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          # The whole history of this ref. 0 would fetch every branch, and so all stored results.
          fetch-depth: 2147483647
          fetch-tags: true
      - if: inputs.environment-tool == 'conda'
        uses: conda-incubator/setup-miniconda@fc2d68f6413eb2d87b895e92f8584b5b94a10167 # v3.3.0
        with:
          miniforge-version: latest
          installation-dir: ${{ runner.temp }}/conda
          run-post: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install perfwatch
        run: |
          uv venv --no-config --no-project --python 3.12 "$RUNNER_TEMP/perfwatch"
          uv pip install --no-config --python "$RUNNER_TEMP/perfwatch" "$REQUIREMENT"
          mkdir "$RUNNER_TEMP/perfwatch/command"
          ln -s ../bin/perfwatch "$RUNNER_TEMP/perfwatch/command"
          echo "$RUNNER_TEMP/perfwatch/command" >> "$GITHUB_PATH"
      # asv builds with this Python. A program's command finds the runner's own.
      - if: inputs.environment-tool != 'none'
        run: echo "$RUNNER_TEMP/perfwatch/bin" >> "$GITHUB_PATH"
      # It samples a compiled program where perf may not, so that a regression gets its cause.
      - if: inputs.environment-tool == 'none' && runner.environment == 'github-hosted'
        run: sudo apt-get update -qq && sudo apt-get install -qq --yes libgoogle-perftools4
        continue-on-error: true
      - if: inputs.environment-tool == 'rattler'
        run: uv pip install --no-config --python "$RUNNER_TEMP/perfwatch" py-rattler
      - if: inputs.pythons != ''
        run: |
          echo "$PYTHONS" | xargs uv python install --no-config
          echo "$UV_PYTHON_BIN_DIR" >> "$GITHUB_PATH"
        env:
          PYTHONS: ${{ inputs.pythons }}
          UV_PYTHON_BIN_DIR: ${{ runner.temp }}/pythons
      - run: |
          eval "$SETUP"
          exec perfwatch ci measure "$RUNNER_TEMP/runs" --shard "$SHARD"
        env:
          SETUP: ${{ inputs.setup }}
          SHARD: ${{ matrix.part }}/${{ inputs.shards }}
          PERFWATCH_COMMITS: ${{ needs.plan.outputs.commits }}
          PERFWATCH_BASE: ${{ needs.plan.outputs.base }}
          PERFWATCH_CHECKS: ${{ needs.plan.outputs.checks }}
          PERFWATCH_BENCH: ${{ inputs.bench }}
          PERFWATCH_BUDGET: ${{ inputs.budget }}
          PERFWATCH_TIME_LIMIT: ${{ inputs.time-limit }}
          PERFWATCH_REQUIRE_GPU: ${{ inputs.runner != '' && inputs.require-gpu && '1' || '0' }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: perfwatch.${{ inputs.suite }}.${{ matrix.part }}
          path: ${{ runner.temp }}/runs
          if-no-files-found: ignore
          overwrite: true
