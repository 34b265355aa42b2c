# Checks a protocol on every push. Save it as .github/workflows/protocol.yml in your own repository,
# and set that repository's variable COHESIM_GIT to the URL from which you cloned cohesim.
name: protocol
on: [push, pull_request]

env:
  PROTOCOL: through.coh

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4

      - name: Keep cohesim between runs
        id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/cohesim
          key: cohesim-0.1.0-${{ runner.os }}
      - name: Install cohesim
        if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "${{ vars.COHESIM_GIT }}" cohesim

      - name: Check every program on small systems
        run: cohesim check "$PROTOCOL" --junit check.xml --html check.html
      - name: Try random programs on larger ones
        run: cohesim stress "$PROTOCOL" --seed "$GITHUB_RUN_NUMBER" --junit stress.xml
      - name: Stay within half again of HALCONE's time
        run: cohesim compare --protocols "halcone,$PROTOCOL" --workloads fir --set size=16K --fail-above 50%

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports
          path: |
            *.xml
            *.html
            *.litmus
