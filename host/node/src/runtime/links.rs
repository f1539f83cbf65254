//! The overlay's links, as MQTT topics.
//!
//! A gateway's frames for a neighbour go to `isotherm/<neighbour>/link/<gateway>`. Children reach
//! it on its own broker, and it reaches its parent there too unless `uplink.broker` names another.

use isotherm_core::overlay::{self, Config, Overlay, Transmit};
use isotherm_core::{Directory, SensorId, Time};

use super::post::Post;
use super::roster::Roster;
use crate::manifest::{BrokerChoice, Cover, Manifest, Uplink, check_name};
use crate::mqtt::{Connection, Event, Message, Options};

/// The chance of a wrong "covered" that `cover: probabilistic` aims for.
const COVER_ERROR: f64 = 1e-6;

/// Which broker something came over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Own,
    Uplink,
}

pub(super) struct Links {
    pub(super) overlay: Overlay,
    pub(super) post: Post,
    node: String,
    uplink: Option<Uplink>,
    /// To the uplink's broker, if that is not the gateway's own.
    pub(super) connection: Option<Connection>,
}

pub(super) fn config(manifest: &Manifest) -> Config {
    let defaults = Config::new(&manifest.node);
    Config {
        history: manifest.history.age,
        max_spool: manifest.spool.try_into().unwrap_or(usize::MAX),
        max_skew: manifest.skew,
        cover: match manifest.cover {
            Cover::Verified => overlay::Cover::Verified,
            Cover::Probabilistic => overlay::Cover::Probabilistic { error: COVER_ERROR },
        },
        ..defaults
    }
}

fn status(node: &str, status: &'static str) -> Message {
    Message::retained(format!("isotherm/{node}/status"), status)
}

impl Links {
    pub(super) fn new(overlay: Overlay, node: &str) -> Self {
        let node = node.to_owned();
        Self { overlay, post: Post::default(), node, uplink: None, connection: None }
    }

    pub(super) fn configure(&mut self, manifest: &Manifest) {
        self.overlay.configure(config(manifest));
        let mut uplink = manifest.uplink.clone();
        if let (Some(uplink), BrokerChoice::External(own)) = (&mut uplink, &manifest.broker) {
            uplink.broker.take_if(|broker| broker == own);
        }
        self.overlay.set_uplink(uplink.as_ref().map(|uplink| &*uplink.node));
        if uplink == self.uplink {
            return;
        }
        // Nothing has been heard over the new way yet.
        uplink.iter().for_each(|uplink| self.overlay.disconnected(&uplink.node));
        self.connection = uplink.as_ref().and_then(|Uplink { node: parent, broker }| {
            let mut connection = Connection::new(Options {
                broker: broker.clone()?,
                // No gateway's name has a colon. The embedded broker would refuse a slash.
                client_id: format!("isotherm-{}:uplink", self.node),
                will: Some(status(&self.node, "offline")),
                resume: None,
            });
            let frames = format!("isotherm/{}/link/{parent}", self.node);
            connection.subscribe([frames, format!("isotherm/{parent}/status")]);
            Some(connection)
        });
        self.uplink = uplink;
    }

    /// What to subscribe to on the gateway's own broker.
    pub(super) fn filters(&self) -> [String; 2] {
        [format!("isotherm/{}/link/+", self.node), "isotherm/+/status".to_owned()]
    }

    fn side_of(&self, neighbour: &str) -> Side {
        let is_parent = self.uplink.as_ref().is_some_and(|uplink| uplink.node == neighbour);
        if is_parent && self.connection.is_some() { Side::Uplink } else { Side::Own }
    }

    /// Takes what happened on either broker.
    pub(super) fn observe(
        &mut self,
        side: Side,
        event: &Event,
        directory: &mut Directory,
        now: Time,
    ) {
        match event {
            Event::Message(message) => self.receive(side, message, directory, now),
            Event::Online | Event::Offline(_) => {
                let online = *event == Event::Online;
                for link in self.overlay.links() {
                    self.set_presence(side, &link.neighbour, online, now);
                }
                if let (Side::Uplink, true, Some(it)) = (side, online, &mut self.connection) {
                    it.publish(&status(&self.node, "online"), None).ok();
                }
            }
            Event::Confirmed(_) | Event::Oversize { .. } | Event::Refused(_) | Event::Drained => {}
        }
    }

    fn receive(&mut self, side: Side, message: &Message, directory: &mut Directory, now: Time) {
        let named = message.topic.strip_prefix("isotherm/").and_then(|rest| rest.split_once('/'));
        let Some((node, rest)) = named else { return };
        if rest == "status" {
            self.set_presence(side, node, message.payload == "online", now);
        } else if let Some(from) = rest.strip_prefix("link/")
            && node == self.node
            && check_name(from).is_ok()
            && !message.retained
        {
            self.overlay.receive(from, &message.payload, directory, now);
        }
    }

    fn set_presence(&mut self, side: Side, neighbour: &str, online: bool, now: Time) {
        match online {
            _ if self.side_of(neighbour) != side => {}
            true => self.overlay.connected(neighbour, now),
            false => self.overlay.disconnected(neighbour),
        }
    }

    /// A frame that finds no room is simply lost, and the link sends it again.
    pub(super) fn transmit(&mut self, frames: Vec<Transmit>, own: &mut Connection) {
        for Transmit { to, bytes } in frames {
            let message = Message::new(format!("isotherm/{to}/link/{}", self.node), bytes);
            let uplink = self.side_of(&to) == Side::Uplink;
            let connection = self.connection.as_mut().filter(|_| uplink).unwrap_or(&mut *own);
            connection.publish(&message, None).ok();
        }
    }

    /// Tells the site which sensors are here, and for which of them `is_silent` holds.
    pub(super) fn advertise(
        &mut self,
        roster: &Roster,
        now: Time,
        is_silent: impl Fn(SensorId) -> bool,
    ) {
        let gone = self.overlay.advertised().filter(|&sensor| roster.entry_of(sensor).is_none());
        for sensor in gone.collect::<Vec<_>>() {
            self.overlay.withdraw(sensor, now);
        }
        for (sensor, _, member) in roster.own() {
            member.series.iter().for_each(|series| self.overlay.advertise(sensor, series.quantity));
            self.overlay.set_silent(sensor, is_silent(sensor));
        }
    }

    pub(super) fn problems(&self) -> Vec<String> {
        let of_overlay = self.overlay.problems().into_iter().map(|problem| problem.to_string());
        of_overlay.chain(self.post.problem()).collect()
    }
}
