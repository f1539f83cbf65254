//! Finds the newest protocol that this gateway and another both speak.
//!
//! An echo says which its sender speaks. That of release 0.1.0, which speaks protocol 1, is empty.

use std::collections::BTreeMap;

use super::messages::{Message, MessageKind};
use crate::overlay::Overlay;
use crate::{Span, Time};

/// The newest protocol that this release speaks. Protocol 2 adds scans, notes about ticks, and
/// changes that wait for their gateway.
pub const PROTOCOL: u8 = 2;
/// A ping is lost if a gateway on its way restarts.
const ASK_AGAIN_AFTER: Span = Span::from_secs(5);

/// What is known of one run of another gateway.
struct Agreement {
    started: Time,
    /// The uptime at which it was last asked.
    asked: Span,
    protocol: Option<u8>,
}

/// By gateway.
#[derive(Default)]
pub(super) struct Protocols(BTreeMap<String, Agreement>);

impl Protocols {
    /// None while `node` is out of reach, or has yet to answer.
    pub(super) fn with(&self, node: &str, overlay: &Overlay) -> Option<u8> {
        self.0.get(node).filter(|it| Some(it.started) == overlay.life_of(node))?.protocol
    }

    /// Asks `node`, unless it has answered since it started, or was only just asked.
    pub(super) fn ask(&mut self, node: &str, overlay: &mut Overlay, uptime: Span) {
        let Some(started) = overlay.life_of(node) else { return };
        let is_settled =
            |it: &Agreement| it.protocol.is_some() || uptime < it.asked + ASK_AGAIN_AFTER;
        if self.0.get(node).is_some_and(|it| it.started == started && is_settled(it)) {
            return;
        }
        self.0.retain(|known, _| overlay.life_of(known).is_some());
        if MessageKind::Ping.send(overlay, node, &[]).is_ok() {
            self.0.insert(node.to_owned(), Agreement { started, asked: uptime, protocol: None });
        }
    }

    /// Answers a ping, and learns from an echo.
    pub(super) fn hear(
        &mut self,
        Message { from, kind, payload }: &Message,
        overlay: &mut Overlay,
    ) {
        match (kind, self.0.get_mut(from)) {
            (MessageKind::Ping, _) => drop(MessageKind::Echo.send(overlay, from, &[PROTOCOL])),
            (MessageKind::Echo, Some(asked)) => {
                asked.protocol = Some(payload.first().map_or(1, |&theirs| theirs.min(PROTOCOL)));
            }
            _ => {}
        }
    }
}
