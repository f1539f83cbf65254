//! `isotherm simulate field`.
