//! Why a command failed: what to print, and which exit code to give.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::ops::Range;
use std::process::ExitCode;

use isotherm_core::query::QueryError;
use isotherm_node::api::{Excerpt, Problem};
use miette::{LabeledSpan, MietteDiagnostic, NamedSource, Report};

use crate::terminal;

/// A mistake further along its line than this is not underlined: no terminal could show it.
const MAX_COLUMN: usize = 4096;

/// What every command returns.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The user gave something wrong.
    Input(Report),
    /// Anything else went wrong.
    Other(Report),
    /// Whoever was reading the output has had enough.
    ClosedPipe,
}

impl Failure {
    pub(crate) fn input(message: impl Display) -> Self {
        Self::Input(Report::new(diagnostic(message, None)))
    }

    pub(crate) fn other(message: impl Display) -> Self {
        Self::Other(Report::new(diagnostic(message, None)))
    }

    /// This plain failure, with a way to mend it.
    pub(crate) fn with_help(self, help: impl Display) -> Self {
        let helped = |report| Report::new(diagnostic(report, Some(help.to_string())));
        match self {
            Self::Input(report) => Self::Input(helped(report)),
            Self::Other(report) => Self::Other(helped(report)),
            Self::ClosedPipe => Self::ClosedPipe,
        }
    }

    /// A mistake in `text`, which is called `name`, shown with the bytes at `place` underlined.
    pub(crate) fn in_text(
        name: &str,
        text: &str,
        place: Range<usize>,
        message: impl Display,
        help: Option<String>,
    ) -> Self {
        Self::Input(underlined(name, text, place, diagnostic(message, help)))
    }

    pub(crate) fn in_query(name: &str, text: &str, error: QueryError) -> Self {
        Self::in_text(name, text, error.place, error.message, error.help)
    }

    /// What a gateway said. `name` is what to call the text that the problem is in, if any.
    pub(crate) fn of_problem(name: &str, problem: Problem) -> Self {
        let kind = if problem.is_input() { Self::Input } else { Self::Other };
        let diagnostic = diagnostic(problem.message, problem.help);
        kind(match problem.excerpt.map(|excerpt| *excerpt) {
            Some(Excerpt { text, place }) => underlined(name, &text, place, diagnostic),
            None => Report::new(diagnostic),
        })
    }

    pub(crate) fn report(self) -> ExitCode {
        let (report, code) = match self {
            Self::Input(report) => (report, 2),
            Self::Other(report) => (report, 1),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        // The exit code must come through even if standard error is closed.
        io::stderr().write_all(format!("{report:?}").as_bytes()).ok();
        ExitCode::from(code)
    }
}

fn diagnostic(message: impl Display, help: Option<String>) -> MietteDiagnostic {
    let help = help.as_deref().map(terminal::lines);
    MietteDiagnostic { help, ..MietteDiagnostic::new(terminal::lines(&message.to_string())) }
}

fn underlined(name: &str, text: &str, place: Range<usize>, mut said: MietteDiagnostic) -> Report {
    let (Some(before), Some(marked)) = (text.get(..place.start), text.get(place.clone())) else {
        return Report::new(said);
    };
    let line_so_far = before.rsplit('\n').next().unwrap_or_default();
    if line_so_far.len() + marked.len() > MAX_COLUMN {
        let (line, column) = (before.split('\n').count(), line_so_far.chars().count() + 1);
        said.message = format!("{name}:{line}:{column}: {}", said.message);
        return Report::new(said);
    }
    // The space gives a mistake at the very end something to point at.
    let source = NamedSource::new(name, terminal::lines(text) + " ");
    Report::new(said.with_label(LabeledSpan::underline(place))).with_source_code(source)
}

/// The message alone, for a log.
impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(report) | Self::Other(report) => report.fmt(f),
            Self::ClosedPipe => f.write_str("the output is closed"),
        }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::of_problem("input", problem)
    }
}

/// For writes to standard output. An error about a file should name the file instead.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::other(format!("cannot write the output: {error}")),
        }
    }
}
