//! A mosquitto on loopback, and a client that takes as little of the machine as it can.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use isotherm_mosquitto::{Mosquitto, free_port};
use isotherm_node::api::{Request, Status};
use isotherm_node::http::{self, Access};
use rumqttc::{Connect, Packet, Publish, QoS, Subscribe};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::process::{Server, isotherm, wait_until};

const MAX_PACKET: usize = 2 << 20;

pub(crate) struct Broker {
    pub(crate) port: u16,
    /// On the checkout's disk, since writes to a temporary file system are not counted.
    pub(crate) folder: TempDir,
    _mosquitto: Mosquitto,
}

impl Broker {
    pub(crate) fn start() -> Result<Self> {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mosquitto = Mosquitto::with("allow_anonymous true\nmax_queued_messages 100000", &[]);
        Ok(Self { port: mosquitto.port, folder, _mosquitto: mosquitto })
    }

    /// A gateway called `bench` on this broker, with the rest of its manifest.
    pub(crate) fn gateway(&self, rest: &str) -> Result<Server> {
        self.run(isotherm(), "bench", rest)
    }

    /// That of the gateway that was last started on it.
    pub(crate) fn status(&self) -> Result<Status> {
        ask(&self.folder.path().join("state"), &Request::Status)
    }

    /// A gateway with any binary and name.
    pub(crate) fn run(&self, mut binary: Command, name: &str, rest: &str) -> Result<Server> {
        let (http, path) = (free_port(), self.folder.path().join("node.yaml"));
        let head =
            format!("node: {name}\nhttp: 127.0.0.1:{http}\nbroker: mqtt://127.0.0.1:{}", self.port);
        std::fs::write(&path, format!("{head}\n{rest}"))?;
        let server = Server::start(binary.arg("run").arg(path))?;
        let health = format!("http://127.0.0.1:{http}/healthz");
        wait_until("the gateway is ready", || ureq::get(&health).call().is_ok())?;
        Ok(server)
    }
}

/// Asks the gateway that has this state folder.
pub(crate) fn ask<T: DeserializeOwned>(state: &Path, request: &Request) -> Result<T> {
    let (Access { url, token, .. }, _) = Access::read(state)?.context("no gateway is running")?;
    Ok(serde_json::from_value(http::Client::new(&url.parse()?, &token).call(request)?)?)
}

pub(crate) struct Client {
    socket: TcpStream,
    buffer: BytesMut,
}

impl Client {
    pub(crate) fn connect(broker: &Broker, name: &str) -> Result<Self> {
        Self::open(broker.port, Connect::new(name))
    }

    pub(crate) fn open(port: u16, connect: Connect) -> Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(3)))?;
        let mut client = Self { socket, buffer: BytesMut::new() };
        client.send(&Packet::Connect(Connect { keep_alive: 0, ..connect }))?;
        client.receive()?;
        Ok(client)
    }

    pub(crate) fn subscribe(&mut self, topic: &str) -> Result<()> {
        self.subscribe_at(topic, QoS::AtMostOnce)
    }

    pub(crate) fn subscribe_at(&mut self, topic: &str, qos: QoS) -> Result<()> {
        let subscribe = Subscribe { pkid: 1, ..Subscribe::new(topic, qos) };
        self.send(&Packet::Subscribe(subscribe))?;
        self.receive().map(drop)
    }

    pub(crate) fn publish(&mut self, topic: &str, payload: String) -> Result<()> {
        self.send(&Packet::Publish(Publish::new(topic, QoS::AtMostOnce, payload)))
    }

    pub(crate) fn send(&mut self, packet: &Packet) -> Result<()> {
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, MAX_PACKET)?;
        Ok(self.socket.write_all(&bytes)?)
    }

    /// Fails after three seconds of quiet.
    pub(crate) fn receive(&mut self) -> Result<Packet> {
        loop {
            match Packet::read(&mut self.buffer, MAX_PACKET) {
                Err(rumqttc::Error::InsufficientBytes(_)) => {}
                packet => return Ok(packet?),
            }
            let mut bytes = [0; 4096];
            let count = self.socket.read(&mut bytes)?;
            ensure!(count > 0, "the broker hung up");
            self.buffer.extend_from_slice(&bytes[..count]);
        }
    }
}
