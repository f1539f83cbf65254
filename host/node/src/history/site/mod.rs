//! The past of the whole site. Each gateway scans its own archive, and the one that was asked
//! merges what they send.

mod asking;
mod merged;
pub(crate) mod serving;

use std::time::{Duration, Instant};

use self::merged::Merged;
use super::series::Thinned;
use super::{Gaps, Readings, Wanted};
use crate::api::Problem;
use crate::links::scans::{Line, SCANS_SINCE, Word};
use crate::runtime::{Runtime, RuntimeHandle};

/// How long gateways have to say which protocol they speak.
const GREET_WITHIN: Duration = Duration::from_secs(15);

/// Whether a gateway can be asked, or why not.
type Greeting = Result<(), &'static str>;
/// A line to a gateway, or why there is none.
type Opened = Result<Line, String>;

/// The other gateways.
pub(crate) struct Site {
    others: Vec<String>,
    runtime: RuntimeHandle,
}

fn gap(node: &str, why: impl std::fmt::Display) -> String {
    format!("readings of gateway `{node}` are missing: {why}")
}

impl Site {
    /// None for a gateway that is alone. An uplink counts even if it has never answered.
    pub(super) fn of(runtime: &Runtime) -> Option<Self> {
        let known = runtime.engine.overlay.nodes().into_iter().map(|node| node.name);
        let uplink = runtime.manifest.uplink.as_ref().map(|uplink| uplink.node.clone());
        let mut others =
            Vec::from_iter(known.chain(uplink).filter(|it| *it != runtime.manifest.node));
        others.sort();
        others.dedup();
        Some(Self { others, runtime: runtime.handle.upgrade()? }).filter(|it| !it.others.is_empty())
    }

    /// Adds to `own` what the others have. Those that cannot take part are gaps.
    pub(super) fn gather(
        &self,
        own: Box<dyn Readings>,
        wanted: &Wanted,
    ) -> Result<Box<dyn Readings>, Problem> {
        let (mut far, mut gaps) = (Vec::new(), Gaps::new());
        for (node, line) in self.ask_all(|| Word::Open(wanted.clone()))? {
            match line.and_then(asking::readings) {
                Ok(readings) => far.push((node.clone(), readings)),
                Err(why) => gaps.push(gap(node, why)),
            }
        }
        Ok(Box::new(Merged::new(own, far, gaps)?))
    }

    /// The same for thinned series. Each gateway thins its own, so a link carries only the points.
    pub(super) fn thin(
        &self,
        own: impl FnOnce() -> Result<(Thinned, Gaps), Problem>,
        wanted: &Wanted,
        points: u32,
    ) -> Result<(Thinned, Gaps), Problem> {
        let lines = self.ask_all(|| Word::Thin(wanted.clone(), points))?;
        let (mut thinned, mut gaps) = own()?;
        for (node, line) in lines {
            match line.and_then(asking::thinned) {
                Ok((far, missing)) => {
                    thinned.merge(far, |name| name);
                    gaps.extend(missing.iter().map(|why| gap(node, why)));
                }
                Err(why) => gaps.push(gap(node, why)),
            }
        }
        Ok((thinned, gaps))
    }

    /// All are asked before any is waited for.
    fn ask_all(&self, word: impl Fn() -> Word) -> Result<Vec<(&String, Opened)>, Problem> {
        let lines = self.greet()?.into_iter().map(|(node, greeting)| {
            (node, greeting.map_err(str::to_owned).and_then(|()| self.open(node, word())))
        });
        Ok(lines.collect())
    }

    fn greet(&self) -> Result<Vec<(&String, Greeting)>, Problem> {
        let deadline = Instant::now() + GREET_WITHIN;
        loop {
            let others = self.others.clone();
            let greet = |it: &mut Runtime, node: &str| {
                it.engine.ask_protocol(node);
                match (it.engine.overlay.life_of(node), it.engine.protocol(node)) {
                    (None, _) => {
                        Some(Err("it is away; if it has left the site, use `isotherm node forget`"))
                    }
                    (_, Some(..SCANS_SINCE)) => {
                        Some(Err("its release keeps no archive; upgrade it"))
                    }
                    (_, protocol) => protocol.map(|_| Ok(())),
                }
            };
            let answers = (self.runtime)
                .call(move |it| Vec::from_iter(others.iter().map(|node| greet(it, node))))?;
            if answers.iter().all(Option::is_some) || Instant::now() >= deadline {
                let answers = answers.into_iter().map(|it| it.unwrap_or(Err(asking::SILENT)));
                return Ok(self.others.iter().zip(answers).collect());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn open(&self, node: &str, word: Word) -> Opened {
        let node = node.to_owned();
        let far = self.runtime.call(move |it| it.links.scans.dial(&node, &it.engine));
        let line = Line { far: far.map_err(|it| it.to_string())?, runtime: self.runtime.clone() };
        line.say(word).map(|()| line)
    }
}
