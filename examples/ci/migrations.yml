# Copy this to .github/workflows in the application's repository, beside a copy of driftgate.yaml.
# It needs no secret. It comments on each pull request that adds a migration, and fails if that would stop a pipeline.
name: migrations
on:
  pull_request:
    paths: ["migrations/*.sql"]
permissions:
  contents: read
  pull-requests: write

jobs:
  driftgate:
    runs-on: ubuntu-latest
    services:
      scratch:
        image: postgres:17
        env: {POSTGRES_HOST_AUTH_METHOD: trust}
        ports: ["5432:5432"]
        options: --health-cmd "pg_isready -h 127.0.0.1" --health-interval 2s --health-retries 30
    env:
      SCRATCH_DSN: postgres://postgres@127.0.0.1:5432/postgres
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v5
        with: {go-version: stable}
      - run: go install -tags nobigquery,nosnowflake,noiceberg github.com/driftgate/driftgate/cmd/driftgate@latest

      # If your files have "down" sections or are undo scripts, run your migration tool on the base commit here.
      - name: Give the scratch database production's schema
        shell: bash
        run: |
          git ls-tree -z --name-only "$BASE" migrations/ | sort -zV | while read -r -d '' file; do
            git show "$BASE:$file" | psql -q -v ON_ERROR_STOP=1 "$SCRATCH_DSN"
          done

      - name: Check the new migrations
        shell: bash
        run: |
          mapfile -d '' added < <(git diff -z --name-only --diff-filter=A "$BASE" HEAD -- migrations | sort -zV)
          ((${#added[@]})) || exit 0
          driftgate check --offline --markdown --scratch "$SCRATCH_DSN" --migration "${added[@]}" | tee verdict.md

      - name: Comment
        if: ${{ !cancelled() && hashFiles('verdict.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: test ! -s verdict.md || gh pr comment "$NUMBER" --body-file verdict.md --edit-last --create-if-none
