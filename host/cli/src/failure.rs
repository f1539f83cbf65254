//! Why a command failed: what to print, and which exit code to give.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::process::ExitCode;

use miette::{LabeledSpan, MietteDiagnostic, NamedSource, Report};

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
        Self::Input(Report::msg(message.to_string()))
    }

    pub(crate) fn other(message: impl Display) -> Self {
        Self::Other(Report::msg(message.to_string()))
    }

    /// A mistake in `text`, which is called `name`, shown with the bytes at `place` underlined.
    pub(crate) fn in_text(
        name: &str,
        text: &str,
        place: Range<usize>,
        message: impl Display,
        help: Option<String>,
    ) -> Self {
        let mut diagnostic =
            MietteDiagnostic::new(message.to_string()).with_label(LabeledSpan::underline(place));
        diagnostic.help = help;
        // The space gives a mistake at the very end something to point at.
        let source = NamedSource::new(name, format!("{text} "));
        Self::Input(Report::new(diagnostic).with_source_code(source))
    }

    pub(crate) fn report(self) -> ExitCode {
        let (report, code) = match self {
            Self::Input(report) => (report, 2),
            Self::Other(report) => (report, 1),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        eprint!("{report:?}");
        ExitCode::from(code)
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
