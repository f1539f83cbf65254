//! `isotherm simulate network`.
