//! Set-up, bundle builds, benchmarks and packaging.
fn main() {}
