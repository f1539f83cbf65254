//! What only the management of a site asks of a gateway.

use crate::api::{Incident, ProbationView, Problem, ProblemKind};
use crate::control::remote::Page;
use crate::runtime::{Gateway, MAX_INCIDENTS};

impl Gateway {
    pub(crate) fn probations(&self) -> Vec<ProbationView> {
        self.setup.decisions.verdicts()
    }

    /// See [`Remote::follow`](crate::control::remote::Remote::follow).
    pub(crate) fn page(
        &mut self,
        name: &str,
        after: Option<u64>,
        restate: bool,
    ) -> Result<Page, Problem> {
        let query = self.queries.get_mut(name).ok_or_else(|| self.setup.no_such_query(name))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let lines = if restate {
            text(&query.restated(&self.inputs.directory)).lines().map(str::to_owned).collect()
        } else {
            query.outlet.recent(after.unwrap_or(u64::MAX)).map(|line| text(line)).collect()
        };
        Ok(Page { lines, last: query.outlet.next.seq - 1, epoch: query.outlet.epoch })
    }

    /// Forgets a child that has gone for good, and all that lay behind it.
    pub(crate) fn forget(&mut self, name: &str) -> Result<(), Problem> {
        let overlay = &mut self.links.overlay;
        let refuse = |kind, why: &str, help: &str| {
            Err(Problem::new(kind, format!("the gateway {name:?} {why}")).with_help(help))
        };
        match overlay.links().into_iter().find(|link| link.neighbour == name) {
            Some(link) if link.uplink => {
                refuse(ProblemKind::Conflict, "is the uplink", "change `uplink` in the manifest")
            }
            Some(link) if link.up => {
                refuse(ProblemKind::Conflict, "is still running", "stop it, or it would come back")
            }
            Some(_) => {
                overlay.forget(name);
                self.sensors_unsurveyed = true;
                Ok(())
            }
            None => refuse(
                ProblemKind::NotFound,
                "is no child of this one",
                "give its uplink as --node; `isotherm node list` shows which that is",
            ),
        }
    }

    /// Lists among the incidents that a manifest from afar was undone.
    pub(crate) fn note_undone_manifest(&mut self, reason: String) {
        if self.incidents.len() == MAX_INCIDENTS {
            self.incidents.pop_front();
        }
        self.incidents.push_back(Incident {
            time: self.inputs.clock.now(),
            bundle: "the manifest from afar".to_owned(),
            digest: None,
            user: format!("gateway `{}`", self.setup.manifest.node),
            reason,
            log: Vec::new(),
            rolled_back: true,
        });
    }
}
