//! The target's end: checks and carries out orders, on a thread apart from the data path.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, ready};
use isotherm_bundles::{Bundle, PublicKey};
use isotherm_core::overlay::SendError;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::guard::{Guard, Refusal};
use super::uploads::Uploads;
use super::wire::{Action, Answer, Body, Nonce, Order, Purpose, unreadable};
use crate::api::{Backend, Packed, Problem, ProblemKind, Reply, Request};
use crate::manifest::Manifest;
use crate::node::Handle;
use crate::runtime::RuntimeHandle;

/// The most answers that are being worked out, or wait for a link.
const MAX_ANSWERING: usize = 64;
/// The most changes whose outcomes are remembered.
const MAX_OUTCOMES: usize = 64;
/// The pause after an envelope that proved no right, which bounds the work that strangers cause.
const STRANGERS_PAUSE: Duration = Duration::from_millis(10);
/// A change that takes longer than this is answered with [`Body::Working`].
const PROMPTLY: Duration = Duration::from_secs(2);
/// How often, and how many times, an answer tries a link that is down.
const RETRY: (Duration, u32) = (Duration::from_millis(100), 50);

/// Where a command came from, by its own account, and the number that its answer has to bear.
#[derive(Clone)]
pub(crate) struct Sender {
    pub(crate) gateway: String,
    pub(crate) id: [u8; 8],
}

/// An envelope that has come for this gateway.
pub(crate) struct Delivery {
    pub(crate) sender: Sender,
    pub(crate) envelope: Vec<u8>,
    /// The keys that were trusted when it came.
    pub(crate) trust: Arc<[PublicKey]>,
}

type Pending = BoxFuture<'static, Body>;

struct Server {
    node: Handle,
    guard: Guard,
    uploads: Uploads,
    /// The latest changes, by ticket, for commands whose answers were slow or lost.
    outcomes: VecDeque<(Nonce, Shared<BoxFuture<'static, Reply>>)>,
}

/// Starts the thread, which ends when `deliveries` does.
pub(crate) fn serve(
    node: Handle,
    manifest: &Manifest,
    deliveries: mpsc::Receiver<Delivery>,
) -> io::Result<JoinHandle<()>> {
    let server = Server {
        node,
        guard: Guard::new(manifest.node.clone()),
        uploads: Uploads::new(manifest.data.join("incoming")),
        outcomes: VecDeque::new(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let thread = std::thread::Builder::new().name("remote".into());
    thread.spawn(move || runtime.block_on(server.run(deliveries)))
}

fn now(reply: Reply) -> Pending {
    ready(Body::Reply(reply)).boxed()
}

impl Server {
    async fn run(mut self, mut deliveries: mpsc::Receiver<Delivery>) {
        let mut answering = JoinSet::new();
        while let Some(delivery) = deliveries.recv().await {
            let body = self.take(&delivery).await;
            let challenge = self.guard.challenge(Instant::now()).ok();
            let challenge = challenge.filter(|_| !delivery.trust.is_empty());
            answering.spawn(answer(self.node.engine.clone(), delivery.sender, challenge, body));
            while answering.try_join_next().is_some() {}
            if answering.len() >= MAX_ANSWERING {
                answering.join_next().await;
            }
        }
    }

    async fn take(&mut self, delivery: &Delivery) -> Pending {
        let (reason, body) =
            match self.guard.admit(&delivery.envelope, &delivery.trust, Instant::now()) {
                Ok(Some(order)) => {
                    return self.carry_out(order, delivery).unwrap_or_else(|it| now(Err(it)));
                }
                Ok(None) => (None, Body::Reply(Ok(Value::Null))),
                Err(Refusal::Stale) => {
                    (Some("it is too old, or from before a restart".to_owned()), Body::Stale)
                }
                Err(Refusal::Other(it)) => (Some(it.message.clone()), Body::Reply(Err(it))),
            };
        if let Some(reason) = reason {
            self.node.engine.ask(|gateway| gateway.note_refusal(reason)).await.ok();
        }
        sleep(STRANGERS_PAUSE).await;
        ready(body).boxed()
    }

    fn carry_out(&mut self, order: Order, delivery: &Delivery) -> Result<Pending, Problem> {
        let request = match order.action {
            Action::Ask(json) => serde_json::from_str(&json).map_err(|_| unreadable("request"))?,
            Action::Deliver { upload, purpose } => {
                request_for(purpose, self.uploads.take(upload)?)?
            }
            Action::Chunk { upload, offset, bytes } => {
                return Ok(now(Ok(self.uploads.add(upload, offset, &bytes)?.into())));
            }
            Action::Outcome(ticket) => return self.outcome(ticket),
            Action::Follow { query, after, restate } => {
                let engine = self.node.engine.clone();
                let page = async move {
                    Ok(json!(engine.ask(move |it| it.page(&query, after, restate)).await??))
                };
                return Ok(page.map(Body::Reply).boxed());
            }
        };
        permit(&request, &delivery.trust)?;
        if request.is_read_only() {
            return Ok(self.node.call(request).map(Body::Reply).boxed());
        }
        let relay = delivery.sender.gateway.clone();
        tracing::info!("a signed change has come through {relay:?}");
        if self.outcomes.len() == MAX_OUTCOMES {
            self.outcomes.pop_front();
        }
        let change = self.node.clone().change(request, Some(relay));
        self.outcomes.push_back((order.ticket, change.boxed().shared()));
        self.outcome(order.ticket)
    }

    fn outcome(&self, ticket: Nonce) -> Result<Pending, Problem> {
        let (_, change) = self.outcomes.iter().find(|(it, _)| *it == ticket).ok_or_else(|| {
            let message = "the command was lost on its way, or the gateway has restarted since";
            Problem::new(ProblemKind::Unavailable, message)
                .with_help("see whether the change was made, and if not, ask again")
        })?;
        let change = timeout(PROMPTLY, change.clone());
        Ok(change.map(|outcome| outcome.map_or(Body::Working, Body::Reply)).boxed())
    }
}

fn request_for(purpose: Purpose, upload: Vec<u8>) -> Result<Request, Problem> {
    Ok(match purpose {
        Purpose::Install(grants) => Request::Install { packed: Packed(upload.into()), grants },
        Purpose::Update(grants) => Request::Update { packed: Packed(upload.into()), grants },
        Purpose::Apply => Request::Apply {
            manifest: String::from_utf8(upload).map_err(|_| unreadable("manifest"))?,
        },
    })
}

/// Refuses what not even a trusted key may ask.
fn permit(request: &Request, trust: &[PublicKey]) -> Result<(), Problem> {
    let invalid = |message: String| Problem::new(ProblemKind::Invalid, message);
    let packed = match request {
        Request::Install { packed, .. } | Request::Update { packed, .. } => packed,
        Request::Relay { .. } => return Err(invalid("a command is relayed only once".into())),
        _ => return Ok(()),
    };
    let bundle = Bundle::unpack(&packed.0).map_err(|error| invalid(error.to_string()))?;
    let message = match bundle.signer() {
        Some(signer) if trust.contains(&signer) => return Ok(()),
        Some(signer) => format!("`{bundle}` is signed by {signer}, which is not trusted"),
        None => format!("`{bundle}` is not signed, as a bundle from afar must be"),
    };
    Err(invalid(message).with_help(
        "`isotherm bundle sign` it with a key that the gateway trusts, or give its folder",
    ))
}

async fn answer(engine: RuntimeHandle, sender: Sender, challenge: Option<Nonce>, body: Pending) {
    let mut bytes: Arc<[u8]> = Answer { challenge, body: body.await }.encode().into();
    let (pause, attempts) = RETRY;
    for _ in 0..attempts {
        let (to, answer) = (sender.clone(), bytes.clone());
        match engine.ask(move |gateway| gateway.answer(&to, &answer)).await {
            Ok(Err(SendError::Unreachable(_) | SendError::Busy(_))) => sleep(pause).await,
            Ok(Err(SendError::TooLarge)) => {
                let problem =
                    Problem::new(ProblemKind::Failed, "the answer is too large for a link")
                        .with_help("ask that gateway itself, with --url");
                bytes = Answer { challenge, body: Body::Reply(Err(problem)) }.encode().into();
            }
            _ => return,
        }
    }
}
