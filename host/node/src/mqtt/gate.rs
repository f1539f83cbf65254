//! Whom the embedded broker lets in, and when it takes their messages.
//!
//! The broker keeps nothing across a restart. So it must acknowledge a sensor's message only while
//! the gateway is there to take it; the sensor sends any other again.

use std::collections::BTreeMap;
use std::future::ready;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use mqtt5::QoS;
use mqtt5::broker::auth::{AuthProvider, AuthResult};
use mqtt5::broker::events::{
    BrokerEventHandler, ClientConnectEvent, ClientDisconnectEvent, ClientPublishEvent,
    ClientSubscribeEvent, MessageDeliveredEvent, PublishAction,
};
use mqtt5::broker::router::MessageRouter;
use mqtt5::broker::storage::{DynamicStorage, StorageBackend};
use mqtt5::packet::connect::ConnectPacket;
use mqtt5::packet::publish::PublishPacket;
use mqtt5::protocol::v5::reason_codes::ReasonCode;
use subtle::ConstantTimeEq;
use tokio::sync::{Notify, SetOnce};
use tokio::time::timeout;

use super::backlog::Backlog;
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
    /// Set before the first client comes. The broker holds the gate, so these must not hold it.
    pub(super) broker: OnceLock<(Weak<MessageRouter>, Weak<DynamicStorage>)>,
    /// The id under which the gateway has last logged in.
    own_id: Mutex<String>,
    backlog: Mutex<Backlog>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gate {
    pub(super) fn new(login: Login, users: BTreeMap<String, Secret>) -> Self {
        let (opened, reserved_for, delivered, broker, own_id, backlog) = Default::default();
        Self { login, users, opened, reserved_for, delivered, broker, own_id, backlog }
    }

    pub(super) fn backlog(&self) -> MutexGuard<'_, Backlog> {
        lock(&self.backlog)
    }

    fn broker(&self) -> Option<(Arc<MessageRouter>, Arc<DynamicStorage>)> {
        let (router, storage) = self.broker.get()?;
        router.upgrade().zip(storage.upgrade())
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
            if is_given(&self.login.password) {
                lock(&self.own_id).clone_from(&connect.client_id);
            } else {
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
    fn on_client_connect(&self, event: ClientConnectEvent) -> BoxFuture<'_, ()> {
        let id = &*event.client_id;
        if let Some((router, _)) = self.broker() {
            let stays = !event.clean_start || event.session_expiry_interval > 0;
            let is_own = *lock(&self.own_id) == id;
            self.backlog().connect(id, router.queue_handle(id), is_own, stays);
        }
        Box::pin(ready(()))
    }

    fn on_client_subscribe(&self, event: ClientSubscribeEvent) -> BoxFuture<'_, ()> {
        self.backlog().subscribe(&event.client_id);
        Box::pin(ready(()))
    }

    fn on_client_disconnect(&self, event: ClientDisconnectEvent) -> BoxFuture<'_, ()> {
        let ended = self.backlog().disconnect(&event.client_id).zip(self.broker());
        Box::pin(async move {
            if let Some((id, (router, storage))) = ended {
                router.unregister_client(&id).await;
                storage.remove_session(&id).await.ok();
            }
        })
    }

    fn on_client_publish(&self, event: ClientPublishEvent) -> BoxFuture<'_, PublishAction> {
        let ClientPublishEvent { client_id, topic, payload, qos, retain, packet_id, .. } = event;
        let mut backlog = self.backlog();
        backlog.publish(topic.len() + payload.len());
        let action = if self.reserved_for.get().is_some_and(|own| **own != *client_id) {
            // A refusal would look like an acknowledgement in MQTT 3.1.1. This gets no answer at all.
            PublishAction::Transform(PublishPacket::new("$isotherm/not-taken", "", QoS::AtMostOnce))
        } else if retain && !backlog.retain(&client_id, &topic, &payload) {
            let mut packet = PublishPacket::new(&*topic, payload, qos);
            packet.packet_id = packet_id;
            PublishAction::Transform(packet)
        } else {
            PublishAction::Continue
        };
        Box::pin(ready(action))
    }

    fn on_message_delivered(&self, _: MessageDeliveredEvent) -> BoxFuture<'_, ()> {
        self.delivered.notify_waiters();
        Box::pin(ready(()))
    }
}
