# For .github/workflows/. Audits the application's code runner, and if it leaks, rotates what it
# saw. The job stays red until the runner is fixed. It holds administrators' keys, so it must never
# run for a pull request.
name: Audit the code runner

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 10 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: credturn
  cancel-in-progress: false

jobs:
  audit:
    runs-on: ubuntu-latest # or your own runner, if the services are on a private network
    environment: production
    timeout-minutes: 45
    env:
      CREDTURN_CONFIG: ${{ github.workspace }}/app/.github/credturn.yaml
    steps:
      - uses: actions/checkout@v4
        with:
          path: app
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CREDTURN_REPOSITORY }}
          ref: ${{ vars.CREDTURN_COMMIT }}
          path: credturn
          persist-credentials: false
      - name: Install credturn
        working-directory: credturn
        run: |
          scripts/setup build
          make -j"$(nproc)" all generated
          sudo make install

      - name: Audit
        id: audit
        working-directory: app
        env:
          # credturn's own, which it keeps from the runner:
          CREDTURN_STATE_URL: ${{ secrets.CREDTURN_STATE_URL }}
          CREDTURN_STATE_KEY: ${{ secrets.CREDTURN_STATE_KEY }}
          VAULT_TOKEN: ${{ secrets.VAULT_TOKEN }}
        run: |
          # Start the runner as the application does, with its real entry point.
          status=0
          credturn audit --json -- python3 run_agent_code.py '{probe}' \
            >"$RUNNER_TEMP/audit.json" || status=$?
          cat "$RUNNER_TEMP/audit.json"
          echo "status=$status" >>"$GITHUB_OUTPUT"
          exit "$status"

      - name: Rotate what the runner saw
        if: failure() && steps.audit.outputs.status == '3'
        env:
          CREDTURN_STATE_URL: ${{ secrets.CREDTURN_STATE_URL }}
          CREDTURN_STATE_KEY: ${{ secrets.CREDTURN_STATE_KEY }}
          VAULT_TOKEN: ${{ secrets.VAULT_TOKEN }}
          POSTGRES_ADMIN_URL: ${{ secrets.POSTGRES_ADMIN_URL }}
          OPENAI_ADMIN_KEY: ${{ secrets.OPENAI_ADMIN_KEY }}
        run: credturn rotate "$RUNNER_TEMP/audit.json" --yes --reason "workflow run $GITHUB_RUN_ID"
