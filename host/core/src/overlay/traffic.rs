//! Turns frames from neighbours into changes, and changes into frames.

use super::gateway::Neighbour;
use super::link::{Frame, News};
use super::message::{
    Batch, Envelope, Malformed, Message, Name, Pass, check_node_name, decode, encode,
};
use super::site::Limit;
use super::{DirectMessage, Overlay, Problem, SendError, Transmit};
use crate::{Directory, Time};

const MAX_NEIGHBOURS: Limit = ("neighbours", 1024);
/// Direct messages and updates wait no longer once this many bytes of them wait on a link.
const MAX_BACKLOG: usize = 8 << 20;

impl Overlay {
    /// Takes any bytes that came over the link from the gateway called `from`. A gateway that names
    /// this one as its uplink becomes a neighbour by its first frame.
    pub fn receive(&mut self, from: &str, bytes: &[u8], directory: &mut Directory, now: Time) {
        self.set_time(now);
        let frame = match check_node_name(from).and_then(|()| Frame::decode(bytes)) {
            Ok(frame) => frame,
            Err(malformed) => return self.report_malformed(from, malformed),
        };
        let from = Name::from(from);
        if from == self.name {
            return self.report(Problem::DuplicateNode { node: from.to_string() });
        }
        if !frame.to_uplink && self.parent.as_ref() != Some(&from) {
            return;
        }
        if self.neighbours.len() >= MAX_NEIGHBOURS.1 && !self.neighbours.contains_key(&from) {
            return self.report_full(&self.name.clone(), MAX_NEIGHBOURS);
        }
        let neighbour = self.add_neighbour(&from);
        neighbour.link.received.frames += 1;
        neighbour.link.received.bytes += bytes.len() as u64;
        match neighbour.link.receive(frame, now) {
            News::None => {}
            News::Reset => {
                (neighbour.heard_all, neighbour.told_all) = (false, false);
                let port = neighbour.port;
                self.router.forwarder.resend(port);
            }
            News::Displaced => self.report(Problem::DuplicateNode { node: self.name.to_string() }),
            News::Twins => self.report(Problem::DuplicateNode { node: from.to_string() }),
        }
        while let Some(message) = self.add_neighbour(&from).link.next_message() {
            let message = message.and_then(|bytes| decode(&bytes));
            if let Err(malformed) = message.and_then(|message| self.obey(&from, message, directory))
            {
                self.report_malformed(&from, malformed);
            }
        }
    }

    fn obey(
        &mut self,
        from: &Name,
        message: Message,
        directory: &mut Directory,
    ) -> Result<(), Malformed> {
        let port = self.add_neighbour(from).port;
        match message {
            Message::Update(update) => {
                let (whole, fragments) = (update.whole, update.fragments_added());
                if let Some(limit) = self.router.hear(port, update, directory)? {
                    self.report_full(from, limit);
                }
                let neighbour = self.add_neighbour(from);
                neighbour.link.received.fragments += fragments;
                neighbour.heard_all |= whole;
                neighbour.unsaved = true;
            }
            Message::Readings(batch) => {
                let mut readings = batch.numbered(directory)?;
                self.add_neighbour(from).link.received.readings += readings.len() as u64;
                let latest = self.now + self.config.max_skew;
                self.counters.future +=
                    readings.extract_if(.., |reading| reading.time > latest).count() as u64;
                // A backlog too old to be retained gets only this chance to meet its fragments.
                self.settle(directory);
                self.router.forwarder.offer(&readings, port, batch.pass);
            }
            Message::Direct(envelope) => {
                check_node_name(&envelope.from)?;
                if envelope.payload.len() > DirectMessage::MAX_PAYLOAD {
                    return Err(Malformed::Size);
                }
                if envelope.to == self.name {
                    self.messages.push(DirectMessage {
                        from: envelope.from.to_string(),
                        payload: envelope.payload,
                    });
                } else if self.pass_on(envelope).is_err() {
                    self.counters.undelivered += 1;
                }
            }
        }
        Ok(())
    }

    /// Sends `payload` to any other gateway of the site, where it comes out as a [`DirectMessage`].
    ///
    /// Direct messages arrive in order and at most once. One is lost only if a gateway on its way restarts
    /// or cannot pass it on, so a request needs an answer and a timeout.
    pub fn send(&mut self, to: &str, payload: Vec<u8>) -> Result<(), SendError> {
        if payload.len() > DirectMessage::MAX_PAYLOAD {
            return Err(SendError::TooLarge);
        }
        self.pass_on(Envelope {
            from: self.name.clone(),
            to: to.into(),
            hops_left: u8::MAX,
            payload,
        })
    }

    fn pass_on(&mut self, envelope: Envelope) -> Result<(), SendError> {
        let to = || envelope.to.to_string();
        let (port, node) =
            self.router.site.node(&envelope.to).ok_or_else(|| SendError::Unknown(to()))?;
        let neighbour = self.neighbours.values_mut().find(|neighbour| neighbour.port == port);
        let link = &mut neighbour.ok_or_else(|| SendError::Unknown(to()))?.link;
        if !node.reachable || envelope.hops_left == 0 {
            return Err(SendError::Unreachable(to()));
        }
        if link.backlog() >= MAX_BACKLOG {
            return Err(SendError::Busy(to()));
        }
        let envelope = Envelope { hops_left: envelope.hops_left - 1, ..envelope };
        link.hold(encode(&Message::Direct(envelope), Vec::new()));
        Ok(())
    }

    /// The frames that are due on every link.
    pub(super) fn transmit(&mut self, directory: &Directory) -> Vec<Transmit> {
        let mut frames = Vec::new();
        let mut neighbours = std::mem::take(&mut self.neighbours);
        for (name, neighbour) in &mut neighbours {
            self.queue(neighbour, directory);
            let to_uplink = self.parent.as_ref() == Some(name);
            while let Some(bytes) = neighbour.link.next_frame(to_uplink, self.now) {
                frames.push(Transmit { to: name.to_string(), bytes });
            }
        }
        self.neighbours = neighbours;
        frames
    }

    /// Readings go before an update, so that a gateway is not called reachable ahead of its backlog.
    /// Direct messages go last, so that one can vouch for all that came before it.
    fn queue(&mut self, neighbour: &mut Neighbour, directory: &Directory) {
        let link = &neighbour.link;
        let owes_past = self.router.forwarder.owes_past(neighbour.port);
        let is_behind = owes_past && !neighbour.told_all;
        let may_tell = link.is_up() && link.backlog() < MAX_BACKLOG && !is_behind;
        let update =
            may_tell.then(|| self.router.tell(neighbour.port, !neighbour.told_all, directory));
        let update = update.filter(|update| !update.is_empty());

        let outbox = self.router.forwarder.outbox(neighbour.port);
        let full = outbox.first.len() + outbox.rerun.len() >= Batch::MAX_READINGS;
        if full || update.is_some() || link.is_ready(self.now) {
            self.spool(neighbour, directory);
        }
        if let Some(update) = update {
            neighbour.told_all = true;
            neighbour.link.sent.fragments += update.fragments_added();
            neighbour.link.send(encode(&Message::Update(update), Vec::new()));
        }
        if !owes_past {
            neighbour.link.release();
        }
    }

    /// Moves the readings for a neighbour into its spool.
    pub(super) fn spool(&mut self, neighbour: &mut Neighbour, directory: &Directory) {
        let (outbox, link) = (self.router.forwarder.outbox(neighbour.port), &mut neighbour.link);
        if !link.has_met() {
            // The first session will run every fragment again.
            outbox.rerun.clear();
        }
        for (queue, pass) in [(&mut outbox.first, Pass::First), (&mut outbox.rerun, Pass::Rerun)] {
            let mut readings = std::mem::take(queue);
            readings.sort_by_key(|reading| reading.time);
            for chunk in readings.chunks(Batch::MAX_READINGS) {
                let batch =
                    encode(&Message::Readings(Batch::new(chunk, pass, directory)), Vec::new());
                self.counters.unspooled +=
                    link.send_batch(batch, chunk.len() as u32, self.config.max_spool);
            }
        }
    }
}
