//! The gateway's own broker: the connection to it, and all that waits to be published there.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::acl::AclCheck;
use crate::api::{BrokerView, Problem, ProblemKind};
use crate::manifest::{BrokerChoice, Manifest};
use crate::mqtt::{Connection, EmbeddedBroker, Event, Held, Message, Options, PublishError};
use crate::store::{Reader, ResultQueue};

/// How many results may go ahead of a notice, so that a backlog does not delay a change of state.
const AHEAD_OF_NOTICES: usize = 256;
/// How long a stop waits for another broker to take the last notices.
const STOP_WITHIN: Duration = Duration::from_secs(3);
/// How long it goes on with what the embedded broker holds, which would otherwise be lost.
const DRAIN_WITHIN: Duration = Duration::from_secs(30);

pub(crate) struct OwnBroker {
    pub(crate) connection: Connection,
    embedded: Option<EmbeddedBroker>,
    options: Options,
    status_topic: String,
    pub(crate) spool: ResultQueue,
    /// Messages of which only the latest on each topic matters.
    notices: BTreeMap<String, Message>,
    /// Whether it has ever been online.
    pub(crate) subscribed: bool,
    /// As [`Connection::oversize`], of earlier brokers.
    oversize_before: u64,
    acl: AclCheck,
    stop_by: Option<Instant>,
    is_drained: bool,
}

/// That of the link to the uplink, if it runs over the gateway's own broker.
fn heartbeat(Manifest { uplink, broker, .. }: &Manifest) -> Duration {
    let BrokerChoice::External(own) = broker else { return Duration::ZERO };
    let shared = uplink.as_ref().filter(|it| it.broker.as_ref().is_none_or(|broker| broker == own));
    shared.map_or(Duration::ZERO, |uplink| uplink.pace.heartbeat.into())
}

impl OwnBroker {
    /// `resume` is what the previous run was subscribed to.
    pub(crate) fn new(
        manifest: &Manifest,
        spool: ResultQueue,
        resume: Option<Vec<String>>,
    ) -> Result<Self, Problem> {
        let (embedded, broker) = match &manifest.broker {
            BrokerChoice::External(broker) => (None, broker.clone()),
            BrokerChoice::Embedded(settings) => {
                let embedded = EmbeddedBroker::start(settings)
                    .map_err(|error| Problem::new(ProblemKind::Failed, error))?;
                let broker = embedded.broker();
                (Some(embedded), broker)
            }
        };
        let status_topic = format!("isotherm/{}/status", manifest.node);
        let will = Some(Message::retained(&status_topic, "offline"));
        let client_id = format!("isotherm-{}", manifest.node);
        let options = Options { broker, client_id, will, resume, heartbeat: heartbeat(manifest) };
        Ok(Self {
            connection: Connection::new(options.clone()),
            embedded,
            options,
            status_topic,
            spool,
            notices: BTreeMap::new(),
            subscribed: false,
            oversize_before: 0,
            acl: AclCheck::Idle,
            stop_by: None,
            is_drained: false,
        })
    }

    /// Moves from the broker of `old` to that of `new`, or stays if that cannot be started.
    pub(crate) fn move_to(&mut self, old: &Manifest, new: &Manifest) -> Result<(), Problem> {
        // The new embedded broker may want the very same port.
        let was_embedded =
            matches!(new.broker, BrokerChoice::Embedded(_)) && self.embedded.take().is_some();
        let (mut next, outcome) = match Self::new(new, ResultQueue::default(), None) {
            Ok(next) => (next, Ok(())),
            Err(problem) if was_embedded => {
                (Self::new(old, ResultQueue::default(), None)?, Err(problem))
            }
            Err(problem) => return Err(problem),
        };
        std::mem::swap(&mut next.spool, &mut self.spool);
        next.spool.rewind();
        (next.subscribed, next.oversize_before) = (self.subscribed, self.oversize());
        *self = next;
        outcome
    }

    pub(crate) fn configure(&mut self, manifest: &Manifest) {
        self.connection.set_heartbeat(heartbeat(manifest));
    }

    pub(crate) fn notify(&mut self, messages: impl IntoIterator<Item = Message>) {
        self.notices.extend(messages.into_iter().map(|message| (message.topic.clone(), message)));
    }

    /// Takes note of an event. Messages are for the caller.
    pub(crate) fn observe(&mut self, event: &Event) {
        match event {
            Event::Online => {
                self.subscribed = true;
                self.embedded.iter().for_each(EmbeddedBroker::open);
                self.notify([Message::retained(&self.status_topic, "online")]);
                self.acl = AclCheck::begin(Instant::now());
            }
            Event::Offline(_) => {
                self.acl = AclCheck::Idle;
                self.spool.rewind();
            }
            Event::Message(message) if !message.retained && message.topic == self.status_topic => {
                self.acl = AclCheck::Idle;
            }
            Event::Confirmed(number) => self.spool.confirm(*number),
            Event::Drained => self.is_drained = true,
            Event::Message(_) | Event::Oversize { .. } | Event::Refused(_) => {}
        }
    }

    /// Hands the connection as much as it has room for.
    pub(crate) fn flush(&mut self, store: &Reader) {
        if let AclCheck::Waiting { .. } = self.acl {
            let again = self.acl.is_due(Instant::now());
            self.notify(again.then(|| Message::retained(&self.status_topic, "online")));
            self.denial().inspect(|problem| tracing::warn!("{problem}"));
        }
        self.send_results(store, AHEAD_OF_NOTICES);
        while self.connection.has_room()
            && let Some((_, notice)) = self.notices.pop_first()
        {
            log_failure(self.connection.publish(&notice, None));
        }
        self.send_results(store, usize::MAX);
    }

    fn send_results(&mut self, store: &Reader, most: usize) {
        for _ in 0..most {
            if !self.connection.has_room() {
                return;
            }
            let (number, message) = match self.spool.peek(store) {
                Ok(Some(next)) => next,
                Ok(None) => return,
                Err(error) => return tracing::error!("spooled results are lost: {error}"),
            };
            log_failure(self.connection.publish(message, Some(number)));
            self.spool.advance();
        }
    }

    /// Begins a clean stop. From now on the embedded broker acknowledges no sensor's message.
    pub(crate) async fn begin_stop(&mut self, last_notices: Vec<Message>) {
        self.notify(last_notices);
        let Some(embedded) = &self.embedded else {
            self.stop_by = Some(Instant::now() + STOP_WITHIN);
            return;
        };
        embedded.reserve_for(&self.options.client_id).await;
        self.connection.drain();
        self.stop_by = Some(Instant::now() + DRAIN_WITHIN);
    }

    /// After [`Self::begin_stop`], the next event to handle as usual; none once all is said. With
    /// the embedded broker that includes every result, as its subscribers will not be back in time.
    pub(crate) async fn next_before_stop(&mut self) -> Option<Event> {
        let is_empty = self.is_drained && self.spool.depth().messages == 0;
        let is_done = self.notices.is_empty() && (self.embedded.is_none() || is_empty);
        let stop_by = self.stop_by.filter(|&it| Instant::now() < it)?;
        if is_done || !self.connection.is_online() {
            return None;
        }
        timeout_at(stop_by, self.connection.next()).await.ok()
    }

    /// Says goodbye, and gives the last events.
    pub(crate) async fn close(&mut self) -> Vec<Event> {
        let spare = Connection::new(self.options.clone());
        let events = std::mem::replace(&mut self.connection, spare).close().await;
        if let Some(embedded) = &self.embedded {
            embedded.linger().await;
        }
        events
    }

    pub(crate) fn view(&self) -> BrokerView {
        let (embedded, online) = (self.embedded.is_some(), self.connection.is_online());
        BrokerView {
            url: self.options.broker.to_string(),
            embedded,
            online,
            queued: self.held().queued,
        }
    }

    /// What the embedded broker holds for its clients.
    pub(crate) fn held(&self) -> Held {
        self.embedded.as_ref().map(EmbeddedBroker::held).unwrap_or_default()
    }

    /// What the broker's access rules have been found to deny.
    pub(crate) fn denial(&self) -> Option<String> {
        let (broker, topic) = (&self.options.broker, &self.status_topic);
        (self.acl == AclCheck::Failed).then(|| {
            format!(
                "{broker}: the message on {topic:?} has not come back, so the broker's ACL denies \
                 writing or reading it; allow this account all of the gateway's topics, and \
                 restart the gateway"
            )
        })
    }

    /// How many messages were too large, coming or going.
    pub(crate) fn oversize(&self) -> u64 {
        self.oversize_before + self.connection.oversize()
    }
}

/// There is room, so this can only be a topic that no message can have.
fn log_failure(published: Result<(), PublishError>) {
    if let Err(error) = published {
        tracing::error!("a message was not published: {error}");
    }
}
