//! Turns frames from neighbours into changes, and changes into frames.

use super::gateway::{Greeting, Neighbour, Phase};
use super::link::{Frame, News};
use super::message::{
    Batch, Envelope, Holding, Malformed, Message, Name, Pass, Update, check_node_name,
};
use super::site::Limit;
use super::{DirectMessage, Overlay, Problem, SendError, Transmit, Urgency};
use crate::{Directory, Reading, Time};

const MAX_NEIGHBOURS: Limit = ("neighbours", 1024);
/// Direct messages and updates wait no longer once this many bytes of them wait on a link.
const MAX_BACKLOG: usize = 8 << 20;

impl Overlay {
    /// Takes any bytes that came over the link from the gateway called `from`. A gateway that names
    /// this one as its uplink becomes a neighbour by its first frame.
    pub fn receive(&mut self, from: &str, bytes: &[u8], directory: &mut Directory, now: Time) {
        self.set_time(now);
        self.resume(directory);
        let newest = self.config.version;
        let frame = match check_node_name(from).and_then(|()| Frame::decode(bytes, newest)) {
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
            News::Reset { has_forgotten } => {
                neighbour.greeting = Greeting::default();
                let port = neighbour.port;
                if has_forgotten {
                    self.router.forwarder.resend(port);
                }
            }
            News::Displaced => self.report(Problem::DuplicateNode { node: self.name.to_string() }),
            News::Twins => self.report(Problem::DuplicateNode { node: from.to_string() }),
        }
        while let Some((message, urgency)) = self.add_neighbour(&from).link.next_message() {
            let message = message.and_then(|bytes| Message::decode(&bytes));
            if let Err(malformed) = message.and_then(|it| self.obey(&from, it, urgency, directory))
            {
                self.report_malformed(&from, malformed);
            }
        }
    }

    fn obey(
        &mut self,
        from: &Name,
        message: Message,
        urgency: Urgency,
        directory: &mut Directory,
    ) -> Result<(), Malformed> {
        match message {
            Message::Update(update) => self.take_update(from, update, directory)?,
            Message::FirstUpdate(update) => self.take_update(from, update.into(), directory)?,
            Message::Readings(batch) => {
                self.take_readings(from, batch.numbered(directory)?, batch.pass, directory);
            }
            Message::FirstReadings(batch) => {
                self.take_readings(from, batch.numbered(directory)?, batch.pass, directory);
            }
            Message::Holding(holding) => self.add_neighbour(from).greeting.holding = Some(holding),
            Message::Direct(envelope) => self.take_direct(envelope, urgency)?,
            Message::Deflated(_) => return Err(Malformed::Encoding),
        }
        Ok(())
    }

    fn take_update(
        &mut self,
        from: &Name,
        update: Update,
        directory: &mut Directory,
    ) -> Result<(), Malformed> {
        let (whole, fragments) = (update.whole, update.fragments_added());
        let port = self.add_neighbour(from).port;
        if let Some(limit) = self.router.hear(port, update, directory)? {
            self.report_full(from, limit);
        }
        let neighbour = self.add_neighbour(from);
        neighbour.link.received.fragments += fragments;
        neighbour.greeting.heard_all |= whole;
        neighbour.unsaved = true;
        Ok(())
    }

    fn take_readings(
        &mut self,
        from: &Name,
        mut readings: Vec<Reading>,
        pass: Pass,
        directory: &mut Directory,
    ) {
        let (latest, are_old) = (self.now + self.config.max_skew, self.are_old(&readings));
        let Neighbour { port, link, .. } = self.add_neighbour(from);
        link.received.readings += readings.len() as u64;
        link.progress.has_old_readings |= are_old;
        let port = *port;
        self.counters.future += readings.extract_if(.., |it| it.time > latest).count() as u64;
        // A backlog too old to be retained gets only this chance to meet its fragments.
        self.settle(directory);
        self.router.forwarder.offer(&readings, port, pass);
    }

    fn take_direct(&mut self, envelope: Envelope, urgency: Urgency) -> Result<(), Malformed> {
        check_node_name(&envelope.from)?;
        if envelope.payload.len() > DirectMessage::MAX_PAYLOAD {
            return Err(Malformed::Size);
        }
        if envelope.to == self.name {
            let (from, payload) = (envelope.from.to_string(), envelope.payload);
            self.messages.push(DirectMessage { from, payload });
        } else if self.pass_on(envelope, urgency).is_err() {
            self.counters.undelivered += 1;
        }
        Ok(())
    }

    /// Sends `payload` to any other gateway of the site, where it comes out as a [`DirectMessage`].
    ///
    /// Direct messages of one urgency arrive in order and at most once. One is lost only if a gateway
    /// on its way restarts or cannot pass it on, so a request needs an answer and a timeout.
    pub fn send(&mut self, to: &str, payload: Vec<u8>, urgency: Urgency) -> Result<(), SendError> {
        if payload.len() > DirectMessage::MAX_PAYLOAD {
            return Err(SendError::TooLarge);
        }
        let envelope =
            Envelope { from: self.name.clone(), to: to.into(), hops_left: u8::MAX, payload };
        self.pass_on(envelope, urgency)
    }

    fn pass_on(&mut self, envelope: Envelope, urgency: Urgency) -> Result<(), SendError> {
        let to = || envelope.to.to_string();
        let (port, node) =
            self.router.site.node(&envelope.to).ok_or_else(|| SendError::Unknown(to()))?;
        let neighbour = self.neighbours.values_mut().find(|neighbour| neighbour.port == port);
        let link = &mut neighbour.ok_or_else(|| SendError::Unknown(to()))?.link;
        let gets_through = node.reachable || node.responsive && urgency == Urgency::Urgent;
        if !gets_through || envelope.hops_left == 0 {
            return Err(SendError::Unreachable(to()));
        }
        if link.backlog(urgency) >= MAX_BACKLOG {
            return Err(SendError::Busy(to()));
        }
        let envelope = Envelope { hops_left: envelope.hops_left - 1, ..envelope };
        link.send_direct(Message::Direct(envelope).encode(), urgency);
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
        let owes_past = self.router.forwarder.owes_past(neighbour.port);
        let update = self.update_for(neighbour, owes_past, directory).filter(|it| !it.is_empty());
        let is_full = self.router.forwarder.outbox(neighbour.port).len() >= Batch::MAX_READINGS;
        let is_followed = update.is_some() || neighbour.link.is_holding();
        if is_full || is_followed || self.batch_due(neighbour) <= self.now {
            self.spool(neighbour, directory);
        }
        let Neighbour { link, greeting, .. } = neighbour;
        if let Some(update) = update {
            greeting.told_all = true;
            link.sent.fragments += update.fragments_added();
            link.send(Message::Update(update).encode());
        }
        if greeting.told_all && !owes_past {
            link.release();
        }
    }

    /// What a neighbour has to be told, if it can be now. In version 2 a session begins with both
    /// ends showing what they hold.
    fn update_for(
        &mut self,
        Neighbour { port, link, greeting, .. }: &mut Neighbour,
        owes_past: bool,
        directory: &Directory,
    ) -> Option<Update> {
        if !link.is_up() {
            return None;
        }
        let takes_differences = link.version() > 1;
        if takes_differences && !std::mem::replace(&mut greeting.has_shown, true) {
            let holding = Holding::of(&self.router.heard(*port, directory));
            link.send_direct(Message::Holding(holding).encode(), Urgency::Urgent);
        }
        if greeting.told_all {
            let has_room = link.backlog(Urgency::InOrder) < MAX_BACKLOG;
            return has_room.then(|| self.router.tell_changes(*port, takes_differences, directory));
        }
        if owes_past || takes_differences && greeting.holding.is_none() {
            return None;
        }
        let mut update = self.router.tell_all(*port, directory);
        if let Some(holding) = greeting.holding.take().filter(|_| takes_differences) {
            update.shorten(&holding);
        }
        Some(update)
    }

    /// When the readings that gather for a neighbour are to go. Behind a backlog they need not.
    pub(super) fn batch_due(&self, Neighbour { port, link, .. }: &Neighbour) -> Time {
        let outbox = self.router.forwarder.waiting(*port).filter(|it| it.len() > 0);
        let Some(outbox) = outbox.filter(|_| link.is_clear()) else { return Time::MAX };
        match self.phase {
            Phase::Running => outbox.due(link.last_batch, link.pace().batch),
            Phase::Stopping | Phase::Stopped => Time::MIN,
        }
    }

    /// Moves the readings for a neighbour into its spool.
    pub(super) fn spool(&mut self, neighbour: &mut Neighbour, directory: &Directory) {
        let (outbox, link) = (self.router.forwarder.outbox(neighbour.port), &mut neighbour.link);
        if !link.has_met() {
            // The first session will run every fragment again.
            outbox.rerun.clear();
        }
        for (readings, pass) in outbox.take() {
            for chunk in readings.chunks(Batch::MAX_READINGS) {
                let batch = Message::Readings(Batch::new(chunk, pass, directory)).encode();
                let (due, most) = (self.due_on_disk(chunk), self.config.max_spool);
                self.counters.unspooled += link.send_batch((batch, chunk.len() as u32), due, most);
                link.last_batch = self.now;
            }
        }
    }
}
