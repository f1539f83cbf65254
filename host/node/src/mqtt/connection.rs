//! A connection to one broker, which is made again whenever it is lost.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout_at};

use super::dial::dial;
use super::problems::Problems;
use super::session::Session;
use super::{Event, Message, Outage, PublishError, topic};
use crate::manifest::Broker;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// A connection that is lost sooner than this counts as a failed attempt.
const STABLE_AFTER: Duration = Duration::from_secs(10);
pub(super) const SHORTEST_KEEP_ALIVE: Duration = Duration::from_secs(30);
const CLOSE_WITHIN: Duration = Duration::from_secs(3);
/// No wildcard matches a topic that begins with `$`, so no other client hears these.
const ECHO_TOPIC: &str = "$isotherm/echo";

/// Whom to connect to, and as whom.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    /// The broker.
    pub(crate) broker: Broker,
    /// The broker keeps a session under this id, so it must be unique and the same on every run.
    pub(crate) client_id: String,
    /// Published when the connection ends, cleanly or not.
    pub(crate) will: Option<Message>,
    /// The filters last given to [`Connection::subscribe`] in the previous run. With them that
    /// run's session is resumed, and what the broker kept meanwhile is delivered. Without them it
    /// is ended, since its unknown subscriptions could double messages.
    pub(crate) resume: Option<Vec<String>>,
    /// That of a link which runs over the connection, and which pings should not outweigh.
    pub(crate) heartbeat: Duration,
}

impl Options {
    /// The broker publishes the last will after one and a half times this without a packet.
    pub(super) fn keep_alive(&self) -> Duration {
        self.heartbeat.max(SHORTEST_KEEP_ALIVE)
    }
}

enum Phase {
    Dialing(BoxFuture<'static, Result<Session, Outage>>),
    Open(Box<Session>),
}

/// A connection to one broker. See the [module](super) for how to drive it.
pub(crate) struct Connection {
    options: Arc<Options>,
    phase: Phase,
    filters: BTreeSet<String>,
    /// Filters that are no longer wanted, but that the broker's session may still hold.
    retired: BTreeSet<String>,
    /// Whether all that the broker's session holds is among `filters` and `retired`.
    session_known: bool,
    /// Whether to ask the broker for its limit when dialing, since that may have ended a session.
    inquire: bool,
    /// How many more must come back before [`Event::Drained`].
    echoes: u8,
    problems: Problems,
    retry: Duration,
}

impl Connection {
    /// A connection that is made once [`Self::next`] is awaited.
    pub(crate) fn new(mut options: Options) -> Self {
        let resumed = options.resume.take().map(topic::disjoint);
        let (options, session_known) = (Arc::new(options), resumed.is_some());
        Self {
            phase: Phase::Dialing(Box::pin(dial(options.clone(), session_known, false))),
            options,
            filters: BTreeSet::new(),
            retired: resumed.unwrap_or_default(),
            session_known,
            inquire: false,
            echoes: 0,
            problems: Problems::default(),
            retry: FIRST_RETRY,
        }
    }

    /// Makes these the subscriptions, now and after every reconnection. Each must pass
    /// [`topic::check_filter`]. Filters that overlap are merged into a wider one, so a message
    /// comes once, but one may come that was not asked for.
    pub(crate) fn subscribe(&mut self, filters: impl IntoIterator<Item = impl Into<String>>) {
        let filters = topic::disjoint(filters.into_iter().map(Into::into));
        let old = Vec::from_iter(self.filters.difference(&filters).cloned());
        if let Phase::Open(session) = &mut self.phase {
            session.resubscribe(&old, &Vec::from_iter(filters.difference(&self.filters).cloned()));
        }
        self.retired.extend(old);
        self.retired.retain(|filter| !filters.contains(filter));
        self.filters = filters;
    }

    /// Whether [`Event::Online`] has come, and no [`Event::Offline`] since.
    pub(crate) fn is_online(&self) -> bool {
        matches!(&self.phase, Phase::Open(session) if session.is_online())
    }

    /// Whether [`Self::publish`] would take a valid message now.
    pub(crate) fn has_room(&self) -> bool {
        matches!(&self.phase, Phase::Open(session) if session.is_online() && session.has_room())
    }

    /// Queues a message for the next turn of [`Self::next`]. A token comes back in
    /// [`Event::Confirmed`], unless [`Event::Offline`] comes first. A message that is too large is
    /// dropped and counted, and its token comes back all the same.
    pub(crate) fn publish(
        &mut self,
        message: &Message,
        token: Option<u64>,
    ) -> Result<(), PublishError> {
        topic::check(&message.topic)?;
        match &mut self.phase {
            Phase::Open(session) if session.is_online() => {
                if !session.has_room() {
                    return Err(PublishError::Full);
                }
                if !session.publish(message, token) {
                    self.problems.too_large(message, session.max_packet);
                }
                Ok(())
            }
            _ => Err(PublishError::Offline),
        }
    }

    /// Queues a message at QoS 0, if there is room. No broker keeps it for a client that is away.
    pub(crate) fn publish_or_lose(&mut self, message: &Message) {
        if let Phase::Open(session) = &mut self.phase
            && session.is_online()
            && session.has_room()
            && !session.send(message, None)
        {
            self.problems.too_large(message, session.max_packet);
        }
    }

    /// Changes [`Options::heartbeat`], from the next time that it connects.
    pub(crate) fn set_heartbeat(&mut self, heartbeat: Duration) {
        Arc::make_mut(&mut self.options).heartbeat = heartbeat;
    }

    /// What is wrong just now, each with its fix.
    pub(crate) fn problems(&self) -> Vec<String> {
        self.problems.list(&self.options.broker)
    }

    /// How many messages were too large, coming or going.
    pub(crate) fn oversize(&self) -> u64 {
        self.problems.oversize
    }

    /// Has [`Event::Drained`] come after all that the embedded broker has taken for this client.
    /// The first echo may overtake a message that waits for room in the queue; the second cannot.
    pub(crate) fn drain(&mut self) {
        let Phase::Open(session) = &mut self.phase else { return };
        session.resubscribe(&[], &[ECHO_TOPIC.to_owned()]);
        session.publish(&Message::new(ECHO_TOPIC, ""), None);
        self.echoes = 2;
    }

    /// Waits for the next event. Nothing is lost if this is cancelled.
    pub(crate) async fn next(&mut self) -> Event {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The next event that needs neither waiting nor a system call. A run of them is bounded by
    /// the size of one read.
    pub(crate) fn buffered(&mut self) -> Option<Event> {
        let Phase::Open(session) = &mut self.phase else { return None };
        let event = match session.buffered() {
            Ok(Some(Event::Message(echo))) if self.echoes > 0 && echo.topic == ECHO_TOPIC => {
                self.echoes -= 1;
                if self.echoes > 0 {
                    session.publish(&echo, None);
                    return self.buffered();
                }
                Some(Event::Drained)
            }
            Ok(event) => event,
            Err(outage) => return self.lose(outage),
        };
        if session.is_subscribed() {
            self.retired.clear();
        }
        event.inspect(|event| self.problems.observe(event, &self.options.broker))
    }

    fn poll_next(&mut self, cx: &mut Context) -> Poll<Event> {
        loop {
            if let Some(event) = self.buffered() {
                return Poll::Ready(event);
            }
            let progress = match &mut self.phase {
                Phase::Open(session) => ready!(session.poll(cx)),
                Phase::Dialing(dial) => ready!(dial.as_mut().poll(cx)).map(|it| self.open(it)),
            };
            if let Some(event) = progress.err().and_then(|outage| self.lose(outage)) {
                return Poll::Ready(event);
            }
        }
    }

    /// Subscribes even to a resumed session, which the broker may have restored from an old file.
    fn open(&mut self, mut session: Session) {
        let list = |filters: &BTreeSet<String>| Vec::from_iter(filters.iter().cloned());
        session.resubscribe(&list(&self.retired), &list(&self.filters));
        self.inquire = session.max_packet.is_some();
        self.phase = Phase::Open(Box::new(session));
        self.session_known = true;
    }

    /// Plans the next attempt, and gives an event unless this outage is the one last reported.
    fn lose(&mut self, outage: Outage) -> Option<Event> {
        if let Phase::Open(session) = &self.phase {
            self.inquire |= !session.is_confirmed();
            if session.age() >= STABLE_AFTER {
                self.retry = FIRST_RETRY;
            }
        }
        // Jitter keeps a site's gateways from returning to a restarted broker all at once.
        let pause = sleep(self.retry.mul_f64(0.5 + fastrand::f64() / 2.0));
        let attempt = dial(self.options.clone(), self.session_known, self.inquire);
        self.phase = Phase::Dialing(Box::pin(async {
            pause.await;
            attempt.await
        }));
        self.retry = (self.retry * 2).min(LONGEST_RETRY);
        let is_news = self.problems.outage.as_ref() != Some(&outage);
        let event = is_news.then_some(Event::Offline(outage));
        event.inspect(|event| self.problems.observe(event, &self.options.broker))
    }

    /// Publishes the will, waits up to three seconds for all to be confirmed, and disconnects.
    /// Gives the events that came meanwhile.
    pub(crate) async fn close(self) -> Vec<Event> {
        let mut events = Vec::new();
        let Phase::Open(mut session) = self.phase else { return events };
        if let Some(will) = &self.options.will {
            session.publish(will, None);
        }
        let farewell = async {
            while !session.is_confirmed() {
                match session.buffered()? {
                    Some(event) => events.push(event),
                    None if session.is_confirmed() => {}
                    None => poll_fn(|cx| session.poll(cx)).await?,
                }
            }
            session.hang_up().await;
            Ok(())
        };
        if let Ok(Err(outage)) = timeout_at(Instant::now() + CLOSE_WITHIN, farewell).await {
            events.push(Event::Offline(outage));
        }
        events
    }
}
