//! The gateway's own broker: the connection to it, and all that waits to be published there.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{BrokerView, Problem, ProblemKind};
use crate::manifest::{BrokerChoice, Manifest};
use crate::mqtt::{Connection, EmbeddedBroker, Event, Message, Options, Outage, PublishError};
use crate::store::{Spool, Store};

/// How many results may go ahead of a notice, so that a backlog does not delay a change of state.
const AHEAD_OF_NOTICES: usize = 256;

pub(crate) struct OwnBroker {
    pub(crate) connection: Connection,
    embedded: Option<EmbeddedBroker>,
    options: Options,
    status_topic: String,
    pub(crate) spool: Spool,
    /// Messages of which only the latest on each topic matters.
    notices: BTreeMap<String, Message>,
    outage: Option<Outage>,
    refused: BTreeSet<String>,
    /// Whether it has ever been online.
    pub(crate) subscribed: bool,
    /// Messages over the size limit, coming or going.
    pub(crate) oversize: u64,
}

impl OwnBroker {
    /// `resume` is what the previous run was subscribed to.
    pub(crate) fn new(
        manifest: &Manifest,
        spool: Spool,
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
        let options = Options { broker, client_id, will, resume };
        Ok(Self {
            connection: Connection::new(options.clone()),
            embedded,
            options,
            status_topic,
            spool,
            notices: BTreeMap::new(),
            outage: None,
            refused: BTreeSet::new(),
            subscribed: false,
            oversize: 0,
        })
    }

    /// Moves from the broker of `old` to that of `new`, or stays if that cannot be started.
    pub(crate) fn move_to(&mut self, old: &Manifest, new: &Manifest) -> Result<(), Problem> {
        // The new embedded broker may want the very same port.
        let was_embedded =
            matches!(new.broker, BrokerChoice::Embedded(_)) && self.embedded.take().is_some();
        let (mut next, outcome) = match Self::new(new, Spool::default(), None) {
            Ok(next) => (next, Ok(())),
            Err(problem) if was_embedded => (Self::new(old, Spool::default(), None)?, Err(problem)),
            Err(problem) => return Err(problem),
        };
        std::mem::swap(&mut next.spool, &mut self.spool);
        next.spool.rewind();
        (next.subscribed, next.oversize) = (self.subscribed, self.oversize);
        *self = next;
        outcome
    }

    pub(crate) fn notify(&mut self, messages: impl IntoIterator<Item = Message>) {
        self.notices.extend(messages.into_iter().map(|message| (message.topic.clone(), message)));
    }

    /// Takes note of an event. Messages are for the caller.
    pub(crate) fn observe(&mut self, event: &Event) {
        match event {
            Event::Online => {
                tracing::info!("connected to {}", self.options.broker);
                (self.outage, self.subscribed) = (None, true);
                self.notify([Message::retained(&self.status_topic, "online")]);
            }
            Event::Offline(outage) => {
                tracing::warn!("{}: {outage}", self.options.broker);
                self.outage = Some(outage.clone());
                self.refused.clear();
                self.spool.rewind();
            }
            Event::Confirmed(number) => self.spool.confirm(*number),
            Event::Oversize { topic, bytes } => {
                if self.oversize.is_multiple_of(1000) {
                    tracing::warn!(
                        "passed over a message of {bytes} bytes on {topic:?}: it is too large"
                    );
                }
                self.oversize += 1;
            }
            Event::Refused(filter) => {
                tracing::warn!("the broker refuses a subscription to {filter:?}");
                self.refused.insert(filter.clone());
            }
            Event::Message(_) => {}
        }
    }

    /// Hands the connection as much as it has room for.
    pub(crate) fn flush(&mut self, store: &Store) {
        self.send_results(store, AHEAD_OF_NOTICES);
        while self.connection.has_room()
            && let Some((_, notice)) = self.notices.pop_first()
        {
            self.oversize += u64::from(self.connection.publish(&notice, None).is_err());
        }
        self.send_results(store, usize::MAX);
    }

    fn send_results(&mut self, store: &Store, most: usize) {
        for _ in 0..most {
            if !self.connection.has_room() {
                return;
            }
            let (number, message) = match self.spool.peek(store) {
                Ok(Some(next)) => next,
                Ok(None) => return,
                Err(error) => return tracing::error!("spooled results are lost: {error}"),
            };
            match self.connection.publish(message, Some(number)) {
                Ok(()) => {}
                Err(PublishError::Offline | PublishError::Full) => return,
                Err(PublishError::TooLarge(_) | PublishError::Topic(_)) => self.oversize += 1,
            }
            self.spool.advance();
        }
    }

    /// Says goodbye, and gives the last events.
    pub(crate) async fn close(&mut self) -> Vec<Event> {
        let spare = Connection::new(self.options.clone());
        std::mem::replace(&mut self.connection, spare).close().await
    }

    pub(crate) fn view(&self) -> BrokerView {
        let (embedded, online) = (self.embedded.is_some(), self.connection.is_online());
        BrokerView { url: self.options.broker.to_string(), embedded, online }
    }

    pub(crate) fn problems(&self) -> impl Iterator<Item = String> {
        let refused = self.refused.iter().map(|filter| {
            format!("the broker refuses a subscription to {filter:?}; allow it in the broker's ACL")
        });
        self.outage.iter().map(|outage| format!("{}: {outage}", self.options.broker)).chain(refused)
    }
}
