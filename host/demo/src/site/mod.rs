//! A site of three real gateways in one process, whose chips measure a simulated hall.

mod field;
mod gateways;
mod scoring;
mod shown;

use std::future::ready;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Json;
use axum::routing::get;
use isotherm_bundles::SecretKey;
use isotherm_lab::field::Score;
use serde::Serialize;
use serde_json::json;
use tokio::runtime::Runtime;

use self::field::{Field, Spot};
use self::gateways::failed;
use self::scoring::Scoring;
use self::shown::Shown;
use super::{Routes, playback};
use isotherm_node::api::{Backend, Problem, Request, Status, Stream};
use isotherm_node::history::Replayer;
use isotherm_node::{Node, Options};

type SharedField = Arc<Mutex<Field>>;

/// What `/truth` answers.
#[derive(Clone, Default, Serialize)]
struct Truth {
    query: &'static str,
    spots: Vec<Spot>,
    #[serde(flatten)]
    score: Option<Score>,
}

/// The running site.
pub struct Demo {
    root: Node,
    children: Vec<Node>,
    field: SharedField,
    truth: Arc<Mutex<Truth>>,
    scoring: Option<Scoring>,
    runtime: Runtime,
}

impl Demo {
    /// The gateway that has the broker and the queries.
    pub const ROOT: &str = "hub";
    /// The gateway behind [`Self::outpost`].
    pub const OUTPOST: &str = "west";
    /// The phenomenon query.
    pub const QUERY: &str = "hot-spots";
    /// The file of a key that all three gateways trust.
    pub const KEY: &str = "operator.key";
    const PUBLIC_KEY: &str = "operator.pub";

    /// Starts the gateways. `folder` gets the key and, under each one's name, its manifest and its
    /// state folder.
    pub fn start(folder: &Path, replayer: Arc<dyn Replayer>) -> Result<Self, Problem> {
        let key = SecretKey::generate().map_err(failed)?;
        key.write(&folder.join(Self::KEY), &folder.join(Self::PUBLIC_KEY)).map_err(failed)?;
        let runtime = tokio::runtime::Builder::new_current_thread().build().map_err(failed)?;
        let field = Arc::new(Mutex::new(Field::new()));

        let options = || Options { replayer: Some(replayer.clone()), ..Options::new(folder) };
        let root = gateways::ROOT.start(options(), None, &field)?;
        let status = runtime.block_on(root.backend().call(Request::Status))?;
        let Status { broker, .. } = isotherm_node::api::read(&status)?;
        let children =
            gateways::CHILDREN.iter().map(|it| it.start(options(), Some(&broker.url), &field));
        let children: Vec<_> = children.collect::<Result<_, _>>()?;
        let plans = gateways::CHILDREN.iter().chain([&gateways::ROOT]);
        for (plan, node) in plans.zip(children.iter().chain([&root])) {
            let history = runtime.block_on(node.backend().history())?;
            let past = plan.past(history.calendar.now);
            history.import(past.as_bytes(), false)?;
        }
        let truth = Arc::new(Mutex::new(Truth { query: Self::QUERY, ..Truth::default() }));
        Ok(Self { root, children, field, truth, scoring: None, runtime })
    }

    /// The root gateway.
    pub fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(Shown { root: self.root.backend(), field: self.field.clone() })
    }

    /// One of the other gateways, just as it is.
    pub fn outpost(&self) -> Arc<dyn Backend> {
        self.children[0].backend()
    }

    /// `/playback` and `/truth`.
    pub fn routes(&self) -> Routes {
        let (field, truth) = (self.field.clone(), self.truth.clone());
        playback::routes(move |change| ready(Ok(json!(lock(&field).steer(change)))))
            .route("/truth", get(move || ready(Json(lock(&truth).clone()))))
    }

    /// Brings the truth and the score up to date. Call it about ten times a second.
    pub fn turn(&mut self) {
        let spots = Vec::from_iter(lock(&self.field).spots().filter(|spot| spot.radius > 0.0));
        let score = self.scoring.as_mut().and_then(|scoring| scoring.judge(&spots));
        if score.is_none() {
            // The user may have removed the query, and may add it again.
            let results = Stream::Results { name: Self::QUERY.to_owned(), restate: true };
            let results = self.runtime.block_on(self.root.backend().open(results));
            self.scoring = results.ok().map(Scoring::new);
        }
        *lock(&self.truth) = Truth { query: Self::QUERY, spots, score };
    }

    /// Whether all three gateways are running.
    pub fn is_alive(&self) -> bool {
        self.root.is_alive() && self.children.iter().all(Node::is_alive)
    }

    /// Stops the gateways, the one with the broker last.
    pub fn stop(self) -> Result<(), Problem> {
        let gateways = self.children.into_iter().chain([self.root]);
        gateways.map(Node::stop).fold(Ok(()), Result::and)
    }
}

/// A panic leaves neither the field nor the truth half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
