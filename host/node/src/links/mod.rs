//! The overlay's links, as MQTT topics.
//!
//! A gateway's frames for a neighbour go to `isotherm/<neighbour>/link/<gateway>`. Children reach
//! it on its own broker, and it reaches its parent there too unless `uplink.broker` names another.

pub(crate) mod commands;
pub(crate) mod glances;
pub(crate) mod scans;
mod usage;

use std::time::Instant;

use isotherm_core::engine::Engine;
use isotherm_core::overlay::Transmit;

use self::commands::Commands;
use self::glances::Glances;
use self::scans::Scans;
use self::usage::Usage;
use crate::api::{Problem, ProblemKind};
use crate::manifest::{BrokerChoice, Manifest, Uplink, check_name};
use crate::mqtt::{Connection, Event, Message, Options};
use crate::store::{Store, StoreError};

/// Which broker something came over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Own,
    Uplink,
}

pub(crate) struct Links {
    pub(crate) commands: Commands,
    pub(crate) scans: Scans,
    pub(crate) glances: Glances,
    pub(crate) usage: Usage,
    node: String,
    uplink: Option<Uplink>,
    /// To the uplink's broker, if that is not the gateway's own.
    pub(crate) connection: Option<Connection>,
}

fn topic(from: &str, to: &str) -> String {
    format!("isotherm/{to}/link/{from}")
}

fn status(node: &str, status: &'static str) -> Message {
    Message::retained(format!("isotherm/{node}/status"), status)
}

impl Links {
    pub(crate) fn open(node: &str, store: &Store) -> Result<Self, StoreError> {
        let (commands, scans, glances, uplink, connection) = Default::default();
        let (usage, node) = (Usage::open(store)?, node.to_owned());
        Ok(Self { commands, scans, glances, usage, node, uplink, connection })
    }

    pub(crate) fn configure(&mut self, manifest: &Manifest, engine: &mut Engine) {
        let mut uplink = manifest.uplink.clone();
        if let (Some(uplink), BrokerChoice::External(own)) = (&mut uplink, &manifest.broker) {
            uplink.broker.take_if(|broker| broker == own);
        }
        let way = |it: &Uplink| {
            (it.node.clone(), it.broker.clone().map(|broker| (broker, it.pace.heartbeat)))
        };
        if uplink.as_ref().map(way) == self.uplink.as_ref().map(way) {
            return;
        }
        // Nothing has been heard over the new way yet.
        uplink.iter().for_each(|uplink| engine.overlay.disconnected(&uplink.node));
        self.connection = uplink.as_ref().and_then(|Uplink { node: parent, broker, pace }| {
            let mut connection = Connection::new(Options {
                broker: broker.clone()?,
                // No gateway's name has a colon. The embedded broker would refuse a slash.
                client_id: format!("isotherm-{}:uplink", self.node),
                will: Some(status(&self.node, "offline")),
                resume: None,
                heartbeat: pace.heartbeat.into(),
            });
            let frames = topic(parent, &self.node);
            connection.subscribe([frames, format!("isotherm/{parent}/status")]);
            Some(connection)
        });
        self.uplink = uplink;
    }

    /// What to subscribe to on the gateway's own broker.
    pub(crate) fn filters(&self) -> [String; 2] {
        [topic("+", &self.node), "isotherm/+/status".to_owned()]
    }

    fn side_of(&self, neighbour: &str) -> Side {
        let is_parent = self.uplink.as_ref().is_some_and(|uplink| uplink.node == neighbour);
        if is_parent && self.connection.is_some() { Side::Uplink } else { Side::Own }
    }

    /// Takes what happened on either broker.
    pub(crate) fn observe(&mut self, side: Side, event: &Event, engine: &mut Engine) {
        match event {
            Event::Message(message) => self.receive(side, message, engine),
            Event::Online | Event::Offline(_) => {
                let online = *event == Event::Online;
                for link in engine.overlay.links() {
                    self.set_presence(side, &link.neighbour, online, engine);
                }
                if let (Side::Uplink, true, Some(it)) = (side, online, &mut self.connection) {
                    it.publish(&status(&self.node, "online"), None).ok();
                }
            }
            Event::Confirmed(_) | Event::Oversize { .. } | Event::Refused(_) | Event::Drained => {}
        }
    }

    fn receive(&mut self, side: Side, message: &Message, engine: &mut Engine) {
        let named = message.topic.strip_prefix("isotherm/").and_then(|rest| rest.split_once('/'));
        let Some((node, rest)) = named else { return };
        if rest == "status" {
            self.set_presence(side, node, message.payload == "online", engine);
        } else if let Some(from) = rest.strip_prefix("link/")
            && node == self.node
            && check_name(from).is_ok()
            && !message.retained
        {
            engine.receive(from, &message.payload);
        }
    }

    fn set_presence(&mut self, side: Side, neighbour: &str, online: bool, engine: &mut Engine) {
        let now = engine.now();
        match online {
            _ if self.side_of(neighbour) != side => {}
            true => engine.overlay.connected(neighbour, now),
            false => engine.overlay.disconnected(neighbour),
        }
    }

    /// A frame that finds no room is simply lost, and the link sends it again.
    pub(crate) fn transmit(&mut self, frames: Vec<Transmit>, own: &mut Connection) {
        for Transmit { to, bytes } in frames {
            let message = Message::new(topic(&self.node, &to), bytes);
            let uplink = self.side_of(&to) == Side::Uplink;
            let connection = self.connection.as_mut().filter(|_| uplink).unwrap_or(&mut *own);
            connection.publish_or_lose(&message);
        }
    }

    pub(crate) fn problems(&self, engine: &Engine, now: Instant) -> Vec<String> {
        let of_overlay = engine.overlay.problems().into_iter().map(|problem| problem.to_string());
        of_overlay.chain(self.commands.problem(now)).collect()
    }
}

/// Forgets a child that has gone for good, and all that lay behind it.
pub(crate) fn forget(name: &str, Engine { overlay, .. }: &mut Engine) -> Result<(), Problem> {
    let (kind, why, help) = match overlay.links().into_iter().find(|link| link.neighbour == name) {
        Some(link) if link.uplink => {
            (ProblemKind::Conflict, "is the uplink", "change `uplink` in the manifest")
        }
        Some(link) if link.up => {
            (ProblemKind::Conflict, "is still running", "stop it, or it would come back")
        }
        _ if overlay.forget(name) => return Ok(()),
        _ => (
            ProblemKind::NotFound,
            "is no child of this one",
            "give its uplink as --node; `isotherm node list` shows which that is",
        ),
    };
    Err(Problem::new(kind, format!("the gateway {name:?} {why}")).with_help(help))
}
