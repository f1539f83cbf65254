//! The names of nodes and queries, which go into topics, URLs and metrics as they are.

const MAX_LENGTH: usize = 64;

/// Text that cannot name a node or a query.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} cannot be a name; use 1 to {MAX_LENGTH} ASCII letters, digits, `-`, `_` and `.`, \
     starting with a letter or digit"
)]
pub struct NameError(String);

/// Checks the name of a node or a query.
pub fn check_name(name: &str) -> Result<(), NameError> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && name.len() <= MAX_LENGTH && name.chars().all(allowed) {
        return Ok(());
    }
    Err(NameError(name.chars().take(2 * MAX_LENGTH).collect()))
}
