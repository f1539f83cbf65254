//! The `--format` of every command that gives one answer.

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(crate) enum Format {
    /// For reading
    #[default]
    Table,
    /// For programs
    Json,
}
