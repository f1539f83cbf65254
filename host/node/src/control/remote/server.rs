//! The target's end: checks and carries out orders, on a thread apart from the data path.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, ready};
use isotherm_bundles::{Bundle, PublicKey};
use isotherm_core::overlay::SendError;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::backups::{Handshake, Sending};
use super::courier::Courier;
use super::guard::{Admitted, Guard, Refusal};
use super::left::{self, Change, Offer, SignedChange, Standing};
use super::pending::PendingChanges;
use super::uploads::Uploads;
use super::wire::{Action, Answer, Body, Nonce, Order, Page, Purpose};
use crate::api::{Backend, Packed, PendingState, Problem, ProblemKind, Reply, Request};
use crate::control::handle::{ControlHandle, Job};
use crate::control::setup::Left;
use crate::links::commands::{Delivery, Sender};
use crate::results::ResultLog;
use crate::runtime::{Runtime, RuntimeHandle};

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
/// A backup is given up when none of it has been fetched for this long.
const BACKUP_PATIENCE: Duration = Duration::from_secs(300);

type Pending = BoxFuture<'static, Body>;

struct Server {
    /// For the requests that only look.
    node: Arc<dyn Backend>,
    runtime: RuntimeHandle,
    control: ControlHandle,
    guard: Guard,
    uploads: Uploads,
    /// The latest changes, by ticket, for commands whose answers were slow or lost.
    outcomes: VecDeque<(Nonce, Shared<BoxFuture<'static, Reply>>)>,
    pending: Arc<PendingChanges>,
    /// The latest changes that had waited, and that the control thread has been given.
    making: VecDeque<Nonce>,
    backup: Option<OpenBackup>,
}

struct OpenBackup {
    /// The command's key, and the gateway's.
    keys: (Vec<u8>, Packed),
    sending: Arc<Mutex<Sending>>,
    used: Instant,
}

/// Starts the thread, which ends when `deliveries` does.
pub(crate) fn serve(
    node: Arc<dyn Backend>,
    runtime: RuntimeHandle,
    control: ControlHandle,
    pending: Arc<PendingChanges>,
    deliveries: mpsc::Receiver<Delivery>,
) -> io::Result<JoinHandle<()>> {
    let manifest = control.setup().manifest.clone();
    let server = Server {
        node,
        runtime,
        control,
        guard: Guard::new(manifest.node.clone()),
        uploads: Uploads::new(manifest.data.join("incoming")),
        outcomes: VecDeque::new(),
        pending,
        making: VecDeque::new(),
        backup: None,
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
        tokio::spawn(Courier::new(self.pending.clone(), self.runtime.clone()).run());
        loop {
            let delivery = timeout(BACKUP_PATIENCE, deliveries.recv()).await;
            self.backup.take_if(|backup| backup.used.elapsed() >= BACKUP_PATIENCE);
            let Ok(delivery) = delivery else { continue };
            let Some(delivery) = delivery else { return };
            let body = self.take(&delivery).await;
            let challenge = self.guard.challenge(Instant::now()).ok();
            let challenge = challenge.filter(|_| !delivery.trust.is_empty());
            answering.spawn(answer(self.runtime.clone(), delivery.sender, challenge, body));
            while answering.try_join_next().is_some() {}
            if answering.len() >= MAX_ANSWERING {
                answering.join_next().await;
            }
        }
    }

    async fn take(&mut self, delivery: &Delivery) -> Pending {
        let (reason, body) =
            match self.guard.admit(&delivery.envelope, &delivery.trust, Instant::now()) {
                Ok(Admitted::Order(order)) => {
                    return self.carry_out(order, delivery).await.unwrap_or_else(|it| now(Err(it)));
                }
                Ok(Admitted::Left(change, signed, offer)) => {
                    return now(self
                        .take_left((change, signed), offer, delivery)
                        .map(|it| json!(it)));
                }
                Ok(Admitted::Hello) => (None, Body::Reply(Ok(Value::Null))),
                Err(Refusal::Stale) => {
                    (Some("it is too old, or from before a restart".to_owned()), Body::Stale)
                }
                Err(Refusal::Other(it)) => (Some(it.message.clone()), Body::Reply(Err(it))),
            };
        if let Some(reason) = reason {
            self.runtime.ask(|it| it.links.commands.note_refusal(reason)).await.ok();
        }
        sleep(STRANGERS_PAUSE).await;
        ready(body).boxed()
    }

    async fn carry_out(&mut self, order: Order, delivery: &Delivery) -> Result<Pending, Problem> {
        let request = match order.action {
            Action::Ask(json) => Purpose::Ask.request(json.into())?,
            Action::Deliver { upload, purpose } => purpose.request(self.uploads.take(upload)?)?,
            Action::Backup { key, with_archive } => {
                return Ok(now(Ok(json!(self.begin_backup(key, with_archive).await?))));
            }
            Action::Fetch { key, offset, most } => return self.fetch(&key, offset, most),
            Action::Chunk { upload, offset, bytes } => {
                return Ok(now(Ok(self.uploads.add(upload, offset, &bytes)?.into())));
            }
            Action::Outcome(ticket) => return self.outcome(ticket),
            Action::Follow { query, after, restate } => {
                let (runtime, unknown) =
                    (self.runtime.clone(), self.control.setup().no_such_query(&query));
                let page = async move {
                    Ok(json!(
                        runtime
                            .ask(move |it| page(it, &query, after, restate))
                            .await?
                            .ok_or(unknown)?
                    ))
                };
                return Ok(page.map(Body::Reply).boxed());
            }
        };
        permit(&request, &delivery.trust)?;
        if request.is_read_only() {
            return Ok(self.node.call(request).map(Body::Written).boxed());
        }
        let relay = delivery.sender.gateway.clone();
        tracing::info!("a signed change has come through {relay:?}");
        if self.outcomes.len() == MAX_OUTCOMES {
            self.outcomes.pop_front();
        }
        let change = self.control.clone().change(request, Some(relay));
        self.outcomes.push_back((order.ticket, change.boxed().shared()));
        self.outcome(order.ticket)
    }

    /// Gives the gateway's key for the backup. A new backup ends any other.
    async fn begin_backup(&mut self, key: Vec<u8>, with_archive: bool) -> Result<Packed, Problem> {
        if let Some(open) = self.backup.as_ref().filter(|open| open.keys.0 == key) {
            return Ok(open.keys.1.clone());
        }
        let handshake = Handshake::new()?;
        let own = Packed(handshake.public.clone().into());
        let sending =
            Sending::begin(self.node.backup(with_archive).await?, handshake.agree(&key)?)?;
        let (keys, sending) = ((key, own.clone()), Arc::new(sending.into()));
        self.backup = Some(OpenBackup { keys, sending, used: Instant::now() });
        Ok(own)
    }

    fn fetch(&mut self, key: &[u8], offset: u64, most: u64) -> Result<Pending, Problem> {
        let open = self.backup.as_mut().filter(|open| open.keys.0 == key).ok_or_else(|| {
            let message = "the backup was ended by a restart, a long break, or another backup";
            Problem::new(ProblemKind::Failed, message).with_help("ask again")
        })?;
        let sending = open.sending.clone();
        open.used = Instant::now();
        let piece = spawn_blocking(move || {
            Ok(json!(sending.lock().unwrap_or_else(PoisonError::into_inner).piece(offset, most)?))
        });
        Ok(piece.map(|it| Body::Reply(it.map_err(Problem::stopping).flatten())).boxed())
    }

    /// Makes a change that has waited if it is for this gateway, and otherwise holds it.
    fn take_left(
        &mut self,
        (change, signed): (Change, SignedChange),
        offer: Offer,
        delivery: &Delivery,
    ) -> Result<Standing, Problem> {
        let (setup, id) = (self.control.setup(), change.ticket.hex());
        let here = &setup.manifest.node;
        let waiting = || (PendingState::Waiting, format!("it has come as far as `{here}`"));
        let known = if change.node == *here {
            setup
                .decisions
                .outcome(&id)
                .or_else(|| self.making.contains(&change.ticket).then(waiting))
        } else {
            let record = match offer {
                Offer::Cancel => self.pending.call_back(&change)?,
                Offer::Chunk { .. } => self.pending.record(&change),
            };
            record.map(|it| (it.state, if it.detail.is_empty() { waiting().1 } else { it.detail }))
        };
        let (state, detail) = match (known, offer) {
            (Some((PendingState::Cancelled, _)), _) | (None, Offer::Cancel) => {
                (PendingState::Cancelled, String::new())
            }
            (Some(known), _) => known,
            (None, Offer::Chunk { offset, bytes }) => {
                let held = self.uploads.add(change.upload, offset, &bytes)?;
                if held < change.length {
                    return Ok(Standing::Wants(held));
                }
                let contents = self.uploads.take(change.upload)?;
                match change.node == *here {
                    true => self.make((change, signed), contents, delivery)?,
                    false => self.pending.keep(&change, signed, &contents)?,
                }
                waiting()
            }
        };
        Ok(Standing::Has(state, detail))
    }

    fn make(
        &mut self,
        (Change { ticket, time, purpose, .. }, signed): (Change, SignedChange),
        contents: Vec<u8>,
        Delivery { sender, trust, .. }: &Delivery,
    ) -> Result<(), Problem> {
        let is_allowed = |it: &Request| left::summary(it).and_then(|_| permit(it, trust));
        let request = purpose.request(contents).and_then(|it| is_allowed(&it).map(|()| it));
        self.making.truncate(MAX_OUTCOMES - 1);
        self.making.push_front(ticket);
        let left = Left { id: ticket.hex(), signer: signed.signer.to_string(), time };
        self.control.send(Job::Left { left, request, relay: sender.gateway.clone() })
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

/// See [`Remote::follow`](super::Remote::follow).
fn page(runtime: &mut Runtime, query: &str, after: Option<u64>, restate: bool) -> Option<Page> {
    let lines = if restate {
        let lines = ResultLog::restated(&mut runtime.engine, query);
        String::from_utf8_lossy(&lines).lines().map(str::to_owned).collect()
    } else {
        runtime
            .results
            .logs
            .get(query)?
            .after(after.unwrap_or(u64::MAX))
            .map(str::to_owned)
            .collect()
    };
    let numbering = &runtime.engine.queries.get(query)?.numbering;
    Some(Page { lines, last: numbering.last_seq(), epoch: numbering.epoch })
}

/// Refuses what not even a trusted key may ask.
fn permit(request: &Request, trust: &[PublicKey]) -> Result<(), Problem> {
    let invalid = |message: String| Problem::new(ProblemKind::Invalid, message);
    let packed = match request {
        Request::Install { packed, .. } | Request::Update { packed, .. } => packed,
        Request::Relay { .. } | Request::Leave { .. } => {
            return Err(invalid("a command is relayed only once".into()));
        }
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

async fn answer(runtime: RuntimeHandle, sender: Sender, challenge: Option<Nonce>, body: Pending) {
    let mut bytes: Arc<[u8]> = Answer { challenge, body: body.await }.encode().into();
    let (pause, attempts) = RETRY;
    for _ in 0..attempts {
        let (to, answer) = (sender.clone(), bytes.clone());
        match runtime.ask(move |it| to.answer(&answer, &mut it.engine)).await {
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
