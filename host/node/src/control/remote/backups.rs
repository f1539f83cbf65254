//! A backup on its way over the links, a piece at a time.
//!
//! It holds the gateway's secrets, so unlike other answers it is encrypted: to a key that the
//! command makes for the occasion, and signs.

use std::io::{self, PipeReader, Read};
use std::sync::mpsc;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::agreement::{EphemeralPrivateKey, UnparsedPublicKey, X25519, agree_ephemeral};
use ring::error::Unspecified;
use ring::rand::SystemRandom;
use sha2::{Digest, Sha256};

use crate::Backup;
use crate::api::{Packed, Problem, ProblemKind};
use crate::history::{broken, in_background};

const MAX_PIECE: u64 = 1 << 20;

fn garbled(_: Unspecified) -> Problem {
    Problem::new(ProblemKind::Failed, "the backup was altered on its way, or cannot be encrypted")
}

/// One end's half of a shared key.
pub(super) struct Handshake {
    secret: EphemeralPrivateKey,
    pub(super) public: Vec<u8>,
}

impl Handshake {
    pub(super) fn new() -> Result<Self, Problem> {
        let secret =
            EphemeralPrivateKey::generate(&X25519, &SystemRandom::new()).map_err(garbled)?;
        let public = secret.compute_public_key().map_err(garbled)?.as_ref().to_vec();
        Ok(Self { secret, public })
    }

    pub(super) fn agree(self, theirs: &[u8]) -> Result<Cipher, Problem> {
        let theirs = UnparsedPublicKey::new(&X25519, theirs);
        let key = agree_ephemeral(self.secret, &theirs, |shared| Sha256::digest(shared));
        let key = key.and_then(|key| UnboundKey::new(&CHACHA20_POLY1305, &key));
        Ok(Cipher(LessSafeKey::new(key.map_err(garbled)?)))
    }
}

/// A piece's offset is its nonce, so each is sealed only once.
pub(super) struct Cipher(LessSafeKey);

fn nonce(offset: u64) -> Nonce {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&offset.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

impl Cipher {
    fn seal(&self, offset: u64, mut piece: Vec<u8>) -> Result<Vec<u8>, Problem> {
        self.0
            .seal_in_place_append_tag(nonce(offset), Aad::empty(), &mut piece)
            .map_err(garbled)?;
        Ok(piece)
    }

    pub(super) fn open(&self, offset: u64, mut sealed: Vec<u8>) -> Result<Vec<u8>, Problem> {
        Ok(self
            .0
            .open_in_place(nonce(offset), Aad::empty(), &mut sealed)
            .map_err(garbled)?
            .to_vec())
    }
}

/// The gateway's end. Dropping it ends the thread that writes the backup.
pub(super) struct Sending {
    cipher: Cipher,
    bytes: PipeReader,
    outcome: mpsc::Receiver<Result<(), Problem>>,
    next: u64,
    /// The last piece and its offset, for when the answer is lost.
    last: Option<(u64, Packed)>,
}

impl Sending {
    pub(super) fn begin(backup: Backup, cipher: Cipher) -> Result<Self, Problem> {
        let ((bytes, pipe), (report, outcome)) = (io::pipe().map_err(broken)?, mpsc::channel());
        in_background("backup", move || drop(report.send(backup.write(pipe))))?;
        Ok(Self { cipher, bytes, outcome, next: 0, last: None })
    }

    /// An empty piece ends the backup. This waits for the disk.
    pub(super) fn piece(&mut self, offset: u64, most: u64) -> Result<Packed, Problem> {
        if let Some((_, piece)) = self.last.as_ref().filter(|(last, _)| *last == offset) {
            return Ok(piece.clone());
        }
        if offset != self.next {
            return Err(Problem::new(ProblemKind::Failed, "a piece of the backup was skipped"));
        }
        let mut piece = Vec::new();
        (&self.bytes).take(most.clamp(1, MAX_PIECE)).read_to_end(&mut piece).map_err(broken)?;
        if piece.is_empty() {
            self.outcome
                .recv()
                .map_err(|_| Problem::new(ProblemKind::Failed, "the backup has failed"))??;
        }
        self.next += piece.len() as u64;
        let sealed = Packed(self.cipher.seal(offset, piece)?.into());
        Ok(self.last.insert((offset, sealed)).1.clone())
    }
}
