//! Whom the embedded broker lets in, and when it takes their messages.
//!
//! The broker keeps nothing across a restart. So it must acknowledge a sensor's message only while
//! the gateway is there to take it; the sensor sends any other again.

use std::collections::BTreeMap;
use std::future::ready;
use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mqtt5::QoS;
use mqtt5::broker::auth::{AuthProvider, AuthResult};
use mqtt5::broker::events::{
    BrokerEventHandler, ClientPublishEvent, MessageDeliveredEvent, PublishAction,
};
use mqtt5::packet::connect::ConnectPacket;
use mqtt5::packet::publish::PublishPacket;
use mqtt5::protocol::v5::reason_codes::ReasonCode;
use subtle::ConstantTimeEq;
use tokio::sync::{Notify, SetOnce};
use tokio::time::timeout;

use crate::manifest::{Login, Secret};

/// Whoever is let in may use every topic.
#[derive(Debug)]
pub(super) struct Gate {
    /// The gateway's own, which no one else can know.
    pub(super) login: Login,
    /// With none, anyone may come in.
    users: BTreeMap<String, Secret>,
    /// Set once the gateway has subscribed. Until then, others wait.
    pub(super) opened: SetOnce<()>,
    /// Once this is set, only the client with this id may publish.
    pub(super) reserved_for: OnceLock<String>,
    delivered: Notify,
}

impl Gate {
    pub(super) fn new(login: Login, users: BTreeMap<String, Secret>) -> Self {
        let (opened, reserved_for, delivered) = Default::default();
        Self { login, users, opened, reserved_for, delivered }
    }

    /// Waits until no client has confirmed a message for this long.
    pub(super) async fn quiet_for(&self, pause: Duration) {
        while timeout(pause, self.delivered.notified()).await.is_ok() {}
    }
}

impl AuthProvider for Gate {
    fn authenticate<'a>(
        &'a self,
        connect: &'a ConnectPacket,
        _: SocketAddr,
    ) -> BoxFuture<'a, mqtt5::Result<AuthResult>> {
        let given = connect.password.as_deref().unwrap_or_default();
        let is_given = move |secret: &Secret| bool::from(secret.expose().as_bytes().ct_eq(given));
        let expected = connect.username.as_ref().and_then(|user| self.users.get(user));
        Box::pin(async move {
            if !is_given(&self.login.password) {
                if !self.users.is_empty() && !expected.is_some_and(is_given) {
                    return Ok(AuthResult::fail(ReasonCode::BadUsernameOrPassword));
                }
                self.opened.wait().await;
            }
            Ok(AuthResult::success())
        })
    }

    fn authorize_publish<'a>(&'a self, _: &str, _: Option<&str>, _: &str) -> BoxFuture<'a, bool> {
        Box::pin(ready(true))
    }

    fn authorize_subscribe<'a>(&'a self, _: &str, _: Option<&str>, _: &str) -> BoxFuture<'a, bool> {
        Box::pin(ready(true))
    }
}

impl BrokerEventHandler for Gate {
    fn on_client_publish(&self, event: ClientPublishEvent) -> BoxFuture<'_, PublishAction> {
        let is_taken = self.reserved_for.get().is_none_or(|own| **own == *event.client_id);
        // A refusal would look like an acknowledgement in MQTT 3.1.1. This gets no answer at all.
        let nothing = || PublishPacket::new("$isotherm/not-taken", "", QoS::AtMostOnce);
        let action =
            if is_taken { PublishAction::Continue } else { PublishAction::Transform(nothing()) };
        Box::pin(ready(action))
    }

    fn on_message_delivered(&self, _: MessageDeliveredEvent) -> BoxFuture<'_, ()> {
        self.delivered.notify_waiters();
        Box::pin(ready(()))
    }
}
