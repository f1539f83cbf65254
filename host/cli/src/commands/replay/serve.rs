//! `--serve`: plays the readings in the dashboard.

use std::io::{self, Write};
use std::time::Duration;

use isotherm_demo::{Player, ServedReplay};
use isotherm_node::api::{Problem, ProblemKind};

use super::playing::{Origin, Playing};
use super::registry;
use crate::commands::gateway::note;
use crate::commands::gateway::signals::Signals;
use crate::commands::showing;
use crate::failure::Outcome;

pub(super) fn serve(args: &Playing, origin: &dyn Origin) -> Outcome {
    let mut player = Player::new(load(args, origin)?, || rewind(args, origin));
    let mut signals = Signals::for_command()?;
    let (_server, access) = showing::serve(args.http, &player.backend(), &player.routes())?;
    note("Open this link, and press Play. Ctrl-C stops.");
    writeln!(io::stdout(), "{}", showing::link(&access))?;
    while signals.next(Duration::ZERO).is_none() {
        player.turn();
    }
    Ok(())
}

fn load(args: &Playing, origin: &dyn Origin) -> Outcome<ServedReplay> {
    let replay = args.start(origin)?;
    Ok(ServedReplay::new(origin.title(), replay, registry(&args.bundles)?.list()))
}

fn rewind(args: &Playing, origin: &dyn Origin) -> Result<ServedReplay, Problem> {
    if !origin.can_open_again() {
        let problem = Problem::new(ProblemKind::Conflict, "the readings cannot be read again");
        return Err(problem.with_help("drag the timeline to look back, or replay a plain file"));
    }
    load(args, origin).map_err(|failure| Problem::new(ProblemKind::Failed, failure))
}
