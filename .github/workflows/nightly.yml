name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each save a history that lacks the other's work.
concurrency:
  group: nightly

jobs:
  watch:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install ortmem and a browser
        run: |
          pip install .
          ortmem setup

      # A cache entry cannot be changed, so each run saves a new one and restores the latest.
      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: reports/history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-

      # Shorter than the job's limit, so that the history is saved after a night that runs over.
      - name: Measure what is new
        timeout-minutes: 100
        run: ortmem nightly --out reports/tonight

      - name: Save the history
        if: always() && hashFiles('reports/history/**') != ''
        uses: actions/cache/save@v4
        with:
          path: reports/history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Write the job summary
        if: always() && hashFiles('reports/tonight/nightly.md') != ''
        run: cat reports/tonight/nightly.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the results
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: |
            reports/tonight
            reports/history
          if-no-files-found: ignore
