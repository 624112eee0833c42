#!/usr/bin/env bash
# Installs the command as a stranger would, from `cargo package` output and from a git URL, and runs
# each on a new crate outside the checkout. It takes what is committed, and a few minutes.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CARGO_TARGET_DIR=$work/target

# The arguments go to `cargo add`.
try_on_a_new_crate() {
  cargo new --quiet --lib --vcs none user && cd user
  cargo add --quiet "$@"
  cat >src/lib.rs <<'RUST'
use p2vlmc::prelude::*;

#[trace_locations(a = 0..=200, b = 0..=200)]
pub fn gcd(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
RUST
  cargo p2vlmc run --json | grep -q '"consistent":true'
  cargo p2vlmc report
  cargo check --quiet --features p2vlmc/forecast
  cd .. && rm -rf user
}

git clone --quiet "$repository" source
cargo install --quiet --locked --git "file://$work/source" --root from-git cargo-p2vlmc
PATH=$work/from-git/bin:$PATH try_on_a_new_crate --git "file://$work/source" p2vlmc
echo "installed from a git URL"

(cd source && cargo package --quiet --workspace --no-verify --exclude bench-programs --exclude p2vlmc-tests)
rm -rf source && mkdir packages .cargo
echo '[patch.crates-io]' >.cargo/config.toml
for archive in target/package/*.crate; do
  tar -xzf "$archive" -C packages
  folder=$(basename "$archive" .crate)
  echo "${folder%-*}.path = 'packages/$folder'" >>.cargo/config.toml
done
cargo install --quiet --path packages/cargo-p2vlmc-* --root from-packages
PATH=$work/from-packages/bin:$PATH try_on_a_new_crate --path "$work"/packages/p2vlmc-[0-9]*
echo "installed from packages"
