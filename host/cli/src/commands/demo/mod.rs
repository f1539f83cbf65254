//! `isotherm demo`: a simulated site of three gateways, with its dashboard.

mod invitation;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use isotherm_demo::{Demo, Routes};
use isotherm_node::http::Access;

use super::gateway::history::InGateway;
use super::gateway::signals::Signals;
use super::gateway::{note, run};
use super::showing;
use crate::failure::{Failure, Outcome};

const TURN: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the dashboard listens [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS", value_parser = showing::address)]
    http: Option<SocketAddr>,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        run::log_to_stderr("error")?;
        // Even a closed terminal must leave time to remove the folder.
        let mut signals = Signals::for_daemon()?;
        let folder = tempfile::Builder::new().prefix("isotherm-demo-").tempdir();
        let folder = folder.map_err(|error| {
            Failure::other(format!("cannot make a temporary folder: {error}"))
                .with_help("set TMPDIR to a folder that you may write in")
        })?;
        note("Starting three gateways on a simulated field...");
        let mut demo = Demo::start(folder.path(), Arc::new(InGateway))?;
        let shown = self.show(&mut demo, folder.path(), &mut signals);
        shown.and(demo.stop().map_err(Failure::other))
    }

    fn show(&self, demo: &mut Demo, folder: &Path, signals: &mut Signals) -> Outcome {
        let (_server, access) = showing::serve(self.http, &demo.backend(), &demo.routes())?;
        let anywhere = Some(showing::loopback(0));
        let (_outpost, outpost) = showing::serve(anywhere, &demo.outpost(), &Routes::new())?;
        let publish =
            |access: &Access, name| access.publish(&folder.join(name)).map_err(Failure::other);
        let _published = [publish(&access, Demo::ROOT)?, publish(&outpost, Demo::OUTPOST)?];
        io::stdout().write_all(invitation::text(&showing::link(&access), folder).as_bytes())?;
        while signals.next(TURN).is_none() {
            if !demo.is_alive() {
                return Err(Failure::other("a gateway has stopped by itself; the log says why"));
            }
            demo.turn();
        }
        Ok(())
    }
}
