//! Write Isotherm bundles in Rust: joins, similarities, operators and drivers.
