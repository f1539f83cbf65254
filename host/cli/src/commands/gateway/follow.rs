//! Follows a stream until the user stops it. Any other end is a failure, since lines are missing.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use isotherm_node::api::Stream;
use isotherm_node::http::Client;

use super::signals::Signals;
use crate::failure::{Failure, Outcome};

/// Lines read ahead. Past these, the gateway's own queue fills.
const BACKLOG: usize = 1024;
/// How long after a signal the output may stay blocked.
const GRACE: Duration = Duration::from_secs(10);

enum Event {
    Line(String),
    Broken,
    Stop,
}

pub(super) struct Follower {
    events: Receiver<Event>,
    causes: &'static str,
}

impl Follower {
    /// Ends at Ctrl-C, at SIGTERM, or after `duration`.
    pub(super) fn open(
        client: &Client,
        stream: &Stream,
        duration: Option<Duration>,
    ) -> Outcome<Self> {
        let lines = client.open(stream)?;
        let signals = Signals::for_command()?;
        let (reader, events) = mpsc::sync_channel(BACKLOG);
        let stopper = reader.clone();
        thread::spawn(move || stop(signals, duration.unwrap_or(Duration::MAX), stopper));
        thread::spawn(move || {
            lines.map(Event::Line).chain([Event::Broken]).try_for_each(|event| reader.send(event))
        });
        let causes = match stream {
            Stream::Results { .. } => "the query was removed, the gateway stopped",
            Stream::Readings => "the gateway stopped",
        };
        Ok(Self { events, causes })
    }

    /// The next line, or none once the user has had enough. Calls `idle` before any wait.
    pub(super) fn next(&mut self, mut idle: impl FnMut() -> Outcome) -> Outcome<Option<String>> {
        loop {
            let event = match self.events.try_recv() {
                Ok(event) => Ok(event),
                Err(_) => idle().map(|()| self.events.recv_timeout(Client::SILENCE))?,
            };
            return match event {
                Ok(Event::Line(line)) if line.is_empty() => continue,
                Ok(Event::Line(line)) => Ok(Some(line)),
                Ok(Event::Stop) => Ok(None),
                Ok(Event::Broken) => {
                    Err(Failure::other("the stream has ended").with_help(format!(
                        "{}, the network failed, or this reader fell too far behind",
                        self.causes
                    )))
                }
                Err(_) => Err(Failure::other(format!(
                    "the stream has broken: the gateway has sent nothing for {:?}",
                    Client::SILENCE
                ))),
            };
        }
    }
}

fn stop(mut signals: Signals, duration: Duration, events: SyncSender<Event>) {
    let signalled = signals.next(duration).is_some();
    thread::spawn(move || events.send(Event::Stop));
    // A process that is stuck writing to a full pipe must still obey.
    if signalled || signals.next(Duration::MAX).is_some() {
        signals.next(GRACE);
        std::process::exit(1);
    }
}
