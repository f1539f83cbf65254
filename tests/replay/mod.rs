//! `isotherm replay`.
