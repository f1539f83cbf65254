//! Asks a broker, in MQTT 5, what it cannot say in MQTT 3.1.1.
//!
//! Under 3.1.1 a broker answers a packet that is too large by hanging up, just as a failing network
//! does. Only the broker's own word tells the two apart, so no message is dropped on a guess.

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::Error;
use rumqttc::v5::mqttbytes::v5::{Connect, ConnectProperties, Login, Packet};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::connection::SHORTEST_KEEP_ALIVE;
use super::socket::Stream;
use super::{MAX_PACKET, Options};

/// The largest packet that the broker takes. None if it has no limit, or does not say.
pub(super) async fn max_packet(mut stream: Box<dyn Stream>, options: &Options) -> Option<usize> {
    // It is the gateway's own session, since a broker may allow no other, so it has to outlast this.
    let kept = ConnectProperties { session_expiry_interval: Some(u32::MAX), ..Default::default() };
    let connect = Connect {
        keep_alive: SHORTEST_KEEP_ALIVE.as_secs() as u16,
        client_id: options.client_id.clone(),
        clean_start: false,
        properties: Some(kept),
    };
    let login = options.broker.login.as_ref().map(|it| Login::new(&it.user, it.password.expose()));
    let mut bytes = BytesMut::new();
    Packet::Connect(connect, None, login).write(&mut bytes, None).ok()?;
    stream.write_all(&bytes.split()).await.ok()?;
    stream.flush().await.ok()?;
    loop {
        match Packet::read(&mut bytes, Some(MAX_PACKET as u32)) {
            Ok(Packet::ConnAck(answer)) => {
                return Some(answer.properties?.max_packet_size? as usize);
            }
            Err(Error::InsufficientBytes(_)) if stream.read_buf(&mut bytes).await.ok()? > 0 => {}
            _ => return None,
        }
    }
}
