//! One open connection: its acknowledgements, its subscriptions and its pings.

use std::collections::VecDeque;
use std::task::{Context, Poll};
use std::time::Duration;

use rumqttc::{
    Packet, PubAck, Publish, QoS, Subscribe, SubscribeFilter, SubscribeReasonCode, Unsubscribe,
};
use tokio::time::{Instant, Interval, MissedTickBehavior};

use super::socket::{Incoming, Socket};
use super::{Event, MAX_PAYLOAD, Message, Outage};

/// The most publishes that may wait for confirmation.
pub(super) const MAX_UNCONFIRMED: usize = 1024;
/// Publishing pauses while this many bytes wait to be written.
const MAX_BACKLOG: usize = 2 << 20;
/// Some hosted brokers take no more filters than this in one packet.
const FILTERS_PER_PACKET: usize = 8;

/// In place of a packet id, for a message that was dropped. It is confirmed in its turn.
const UNSENT: u16 = 0;

pub(super) struct Session {
    socket: Socket,
    opened: Instant,
    /// Whether [`Event::Online`] has been given.
    online: bool,
    last_id: u16,
    /// The largest packet that the broker takes, if it has been asked and has said.
    pub(super) max_packet: Option<usize>,
    /// Packet ids and the caller's tokens, oldest first.
    unconfirmed: VecDeque<(u16, Option<u64>)>,
    /// The packet ids of unanswered changes of subscription, with the filters that each adds.
    requests: VecDeque<(u16, Vec<String>)>,
    refused: Vec<String>,
    pings: Interval,
    heard: bool,
}

impl Session {
    /// A broker that sends nothing from one ping to the next is taken for gone.
    pub(super) fn new(socket: Socket, max_packet: Option<usize>, ping_every: Duration) -> Self {
        let opened = Instant::now();
        let mut pings = tokio::time::interval_at(opened + ping_every, ping_every);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            socket,
            opened,
            online: false,
            last_id: 0,
            max_packet,
            unconfirmed: VecDeque::new(),
            requests: VecDeque::new(),
            refused: Vec::new(),
            pings,
            heard: true,
        }
    }

    pub(super) fn is_online(&self) -> bool {
        self.online
    }

    pub(super) fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    pub(super) fn is_subscribed(&self) -> bool {
        self.requests.is_empty()
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.unconfirmed.len() < MAX_UNCONFIRMED && self.socket.unsent() < MAX_BACKLOG
    }

    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id.checked_add(1).unwrap_or(1);
        self.last_id
    }

    /// Says whether the message is small enough to be sent.
    pub(super) fn publish(&mut self, message: &Message, token: Option<u64>) -> bool {
        let pkid = self.next_id();
        let fits = self.send(message, Some(pkid));
        self.unconfirmed.push_back((if fits { pkid } else { UNSENT }, token));
        fits
    }

    /// The same, with nothing waiting for it. Without a packet id it goes at QoS 0.
    pub(super) fn send(&mut self, message: &Message, pkid: Option<u16>) -> bool {
        let Message { topic, payload, retained: retain } = message.clone();
        let (qos, pkid) = pkid.map_or((QoS::AtMostOnce, 0), |pkid| (QoS::AtLeastOnce, pkid));
        let publish = Publish { dup: false, qos, retain, topic, pkid, payload };
        let fits = publish.payload.len() <= MAX_PAYLOAD
            && self.max_packet.is_none_or(|limit| publish.size() <= limit);
        if fits {
            self.socket.send(&Packet::Publish(publish));
        }
        fits
    }

    /// Unsubscribes first, so that an old and a new filter never both match a message.
    pub(super) fn resubscribe(&mut self, old: &[String], new: &[String]) {
        for topics in old.chunks(FILTERS_PER_PACKET) {
            let pkid = self.next_id();
            self.socket.send(&Packet::Unsubscribe(Unsubscribe { pkid, topics: topics.to_vec() }));
            self.requests.push_back((pkid, Vec::new()));
        }
        for paths in new.chunks(FILTERS_PER_PACKET) {
            let filter = |path: &String| SubscribeFilter::new(path.clone(), QoS::AtLeastOnce);
            let (pkid, filters) = (self.next_id(), paths.iter().map(filter).collect());
            self.socket.send(&Packet::Subscribe(Subscribe { pkid, filters }));
            self.requests.push_back((pkid, paths.to_vec()));
        }
    }

    /// The next event among the bytes already read.
    pub(super) fn buffered(&mut self) -> Result<Option<Event>, Outage> {
        loop {
            if let Some(filter) = self.refused.pop() {
                return Ok(Some(Event::Refused(filter)));
            }
            if !self.online && self.is_subscribed() {
                self.online = true;
                return Ok(Some(Event::Online));
            }
            while let Some((_, token)) = self.unconfirmed.pop_front_if(|(id, _)| *id == UNSENT) {
                if let Some(token) = token {
                    return Ok(Some(Event::Confirmed(token)));
                }
            }
            let event = match self.socket.receive()? {
                Some(Incoming::Packet(packet)) => self.handle(packet)?,
                Some(Incoming::Oversize { topic, packet_id, bytes }) => {
                    self.acknowledge(packet_id);
                    Some(Event::Oversize { topic, bytes })
                }
                None => return Ok(None),
            };
            if event.is_some() {
                return Ok(event);
            }
        }
    }

    fn handle(&mut self, packet: Packet) -> Result<Option<Event>, Outage> {
        match packet {
            Packet::Publish(Publish { topic, payload, retain: retained, qos, pkid, .. }) => {
                self.acknowledge((qos != QoS::AtMostOnce).then_some(pkid));
                return Ok(Some(match payload.len() {
                    ..=MAX_PAYLOAD => Event::Message(Message { topic, payload, retained }),
                    bytes => Event::Oversize { topic, bytes },
                }));
            }
            Packet::PubAck(ack) => {
                return Ok(take(&mut self.unconfirmed, ack.pkid).flatten().map(Event::Confirmed));
            }
            Packet::SubAck(ack) => {
                let filters = take(&mut self.requests, ack.pkid).unwrap_or_default();
                let answers = filters.into_iter().zip(ack.return_codes);
                let refused = answers.filter(|(_, code)| *code == SubscribeReasonCode::Failure);
                self.refused.extend(refused.map(|(filter, _)| filter));
            }
            Packet::UnsubAck(ack) => drop(take(&mut self.requests, ack.pkid)),
            Packet::PingResp => {}
            Packet::Disconnect => return Err(Outage::closed()),
            _ => return Err(Outage::garbled("a packet came out of turn")),
        }
        Ok(None)
    }

    fn acknowledge(&mut self, packet_id: Option<u16>) {
        if let Some(id) = packet_id {
            self.socket.send(&Packet::PubAck(PubAck::new(id)));
        }
    }

    /// Writes, reads and pings. It is ready when there may be something new to handle.
    pub(super) fn poll(&mut self, cx: &mut Context) -> Poll<Result<(), Outage>> {
        let read = self.socket.poll_exchange(cx)?;
        self.heard |= read.is_ready();
        // Pings go out under any load, since the broker hears nothing else from a QoS 0 listener.
        if self.pings.poll_tick(cx).is_ready() {
            if !std::mem::take(&mut self.heard) {
                return Poll::Ready(Err(Outage::silent()));
            }
            self.socket.send(&Packet::PingReq);
            return Poll::Ready(Ok(()));
        }
        read.map(Ok)
    }

    pub(super) async fn hang_up(self) {
        self.socket.hang_up().await;
    }
}

/// Removes what waited under a packet id. Answers come in order, so it is nearly always first.
fn take<T>(waiting: &mut VecDeque<(u16, T)>, packet_id: u16) -> Option<T> {
    let index = waiting.iter().position(|(id, _)| *id == packet_id)?;
    waiting.remove(index).map(|(_, value)| value)
}
