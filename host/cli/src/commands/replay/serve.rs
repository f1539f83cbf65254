//! `isotherm replay --serve`: plays the recording in the dashboard.

use std::io::{self, Write};
use std::time::Duration;

use isotherm_demo::{Player, ServedReplay};
use isotherm_node::api::{Problem, ProblemKind};

use super::{Args, registry};
use crate::commands::gateway::note;
use crate::commands::gateway::signals::Signals;
use crate::commands::showing;
use crate::failure::Outcome;

pub(super) fn serve(args: &Args) -> Outcome {
    let mut player = Player::new(load(args)?, || rewind(args));
    let mut signals = Signals::for_command()?;
    let (_server, access) = showing::serve(args.http, &player.backend(), &player.routes())?;
    note("Open this link, and press Play. Ctrl-C stops.");
    writeln!(io::stdout(), "{}", showing::link(&access))?;
    while signals.next(Duration::ZERO).is_none() {
        player.turn();
    }
    Ok(())
}

fn load(args: &Args) -> Outcome<ServedReplay> {
    let replay = args.start()?;
    let name = args.readings[0].file_name().unwrap_or(args.readings[0].as_os_str());
    let title = match args.readings.len() {
        1 if name == "-" => "standard input".into(),
        1 => name.to_string_lossy(),
        count => format!("{count} files").into(),
    };
    Ok(ServedReplay::new(title.into_owned(), replay, registry(&args.bundles)?.list()))
}

fn rewind(args: &Args) -> Result<ServedReplay, Problem> {
    if args.readings.iter().any(|path| path == "-" || !(path.is_file() || path.is_dir())) {
        let problem = Problem::new(ProblemKind::Conflict, "the readings cannot be read again");
        return Err(problem.with_help("drag the timeline to look back, or replay a plain file"));
    }
    load(args).map_err(|failure| Problem::new(ProblemKind::Failed, failure))
}
