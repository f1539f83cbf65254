//! What is wrong with a connection, and what it has dropped.

use std::collections::BTreeSet;

use super::{Event, MAX_PAYLOAD, Message, Outage};
use crate::manifest::Broker;

/// Of so many messages that are passed over, one is logged.
const LOG_EVERY: u64 = 1000;

/// Each is logged when it begins, and listed until the connection is made again.
#[derive(Default)]
pub(super) struct Problems {
    pub(super) outage: Option<Outage>,
    refused: BTreeSet<String>,
    /// About the latest message that was too large to send.
    unsent: Option<String>,
    /// Messages over a size limit, coming or going.
    pub(super) oversize: u64,
}

impl Problems {
    pub(super) fn observe(&mut self, event: &Event, broker: &Broker) {
        match event {
            Event::Online => {
                tracing::info!("connected to {broker}");
                (self.outage, self.unsent) = (None, None);
            }
            Event::Offline(outage) => {
                tracing::warn!("{broker}: {outage}");
                self.outage = Some(outage.clone());
                self.refused.clear();
            }
            Event::Oversize { topic, bytes } => {
                if self.oversize.is_multiple_of(LOG_EVERY) {
                    tracing::warn!(
                        "passed over a message of {bytes} bytes on {topic:?}: it is too large"
                    );
                }
                self.oversize += 1;
            }
            Event::Refused(filter) => {
                tracing::warn!("{broker} refuses a subscription to {filter:?}");
                self.refused.insert(filter.clone());
            }
            Event::Message(_) | Event::Confirmed(_) | Event::Drained => {}
        }
    }

    pub(super) fn too_large(&mut self, message: &Message, max_packet: Option<usize>) {
        let (topic, bytes) = (&message.topic, message.payload.len());
        let why = match max_packet.filter(|_| bytes <= MAX_PAYLOAD) {
            Some(limit) => format!(
                "the broker takes packets of at most {limit}; raise its `max_packet_size`, and \
                 restart it"
            ),
            None => format!("the limit is {MAX_PAYLOAD}; narrow the query"),
        };
        let problem = format!("a message of {bytes} bytes on {topic:?} was dropped, as {why}");
        if self.unsent.is_none() {
            tracing::warn!("{problem}");
        }
        self.unsent = Some(problem);
        self.oversize += 1;
    }

    pub(super) fn list(&self, broker: &Broker) -> Vec<String> {
        let refused = self.refused.iter().map(|filter| {
            format!("the broker refuses a subscription to {filter:?}; allow it in the broker's ACL")
        });
        let all =
            self.outage.iter().map(Outage::to_string).chain(refused).chain(self.unsent.clone());
        all.map(|problem| format!("{broker}: {problem}")).collect()
    }
}
