//! Opens the admin API's replies, which are encrypted under the caller's secret key.
//!
//! A reply is a 32-byte salt, a cipher id, an 8-byte nonce, and fragments of up to 16 KiB with a
//! 16-byte tag each. A fragment's nonce ends in its number, counted from 1. Its associated data is
//! a flag that marks the last one, then the tag of an empty message numbered 0. So a reply that
//! was cut, reordered or extended does not open.

use std::num::NonZeroU32;

use argon2::{Algorithm, Argon2, Params, Version};
use aws_lc_rs::aead::{AES_256_GCM, Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::pbkdf2;

const FRAGMENT: usize = 16 * 1024;
const TAG: usize = 16;
const PBKDF2_ROUNDS: NonZeroU32 = NonZeroU32::new(8192).unwrap();

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Error {
    #[error("the reply is too short to be encrypted")]
    TooShort,
    #[error("the reply uses cipher {0}, which is not known")]
    UnknownCipher(u8),
    #[error("the reply does not decrypt under the secret key")]
    Forged,
}

pub(super) fn open(secret: &[u8], reply: &[u8]) -> Result<Vec<u8>, Error> {
    let (salt, rest) = reply.split_first_chunk::<32>().ok_or(Error::TooShort)?;
    let (cipher, rest) = rest.split_first().ok_or(Error::TooShort)?;
    let (nonce, body) =
        rest.split_first_chunk().filter(|(_, body)| body.len() >= TAG).ok_or(Error::TooShort)?;
    let stream = Stream::new(secret, salt, *cipher, *nonce)?;

    let last = body.len().div_ceil(FRAGMENT + TAG);
    let mut plain = Vec::with_capacity(body.len());
    for (number, fragment) in (1..).zip(body.chunks(FRAGMENT + TAG)) {
        let mut fragment = fragment.to_vec();
        let (nonce, associated) =
            (stream.nonce(number), stream.associated(number as usize == last)?);
        plain.extend_from_slice(
            stream
                .key
                .open_in_place(nonce, associated, &mut fragment)
                .map_err(|_| Error::Forged)?,
        );
    }
    Ok(plain)
}

struct Stream {
    key: LessSafeKey,
    nonce: [u8; 8],
}

impl Stream {
    fn new(secret: &[u8], salt: &[u8; 32], cipher: u8, nonce: [u8; 8]) -> Result<Self, Error> {
        let mut key = [0; 32];
        match cipher {
            0 | 1 => Params::new(64 * 1024, 1, 4, Some(key.len()))
                .and_then(|params| {
                    Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
                        .hash_password_into(secret, salt, &mut key)
                })
                .map_err(|_| Error::Forged)?,
            2 => pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, PBKDF2_ROUNDS, salt, secret, &mut key),
            other => return Err(Error::UnknownCipher(other)),
        }
        let algorithm = if cipher == 1 { &CHACHA20_POLY1305 } else { &AES_256_GCM };
        Ok(Self {
            key: LessSafeKey::new(UnboundKey::new(algorithm, &key).map_err(|_| Error::Forged)?),
            nonce,
        })
    }

    fn nonce(&self, number: u32) -> Nonce {
        let mut nonce = [0; 12];
        nonce[..8].copy_from_slice(&self.nonce);
        nonce[8..].copy_from_slice(&number.to_le_bytes());
        Nonce::assume_unique_for_key(nonce)
    }

    fn associated(&self, is_last: bool) -> Result<Aad<Vec<u8>>, Error> {
        let tag = self
            .key
            .seal_in_place_separate_tag(self.nonce(0), Aad::empty(), &mut [])
            .map_err(|_| Error::Forged)?;
        Ok(Aad::from([&[if is_last { 0x80 } else { 0 }], tag.as_ref()].concat()))
    }
}

/// The end-to-end tests open real MinIO's replies; these cover damage, and the rarer ciphers.
#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::fuzzing;

    const SECRET: &[u8] = b"secret key";
    const HEADER: usize = 41;

    fn seal(cipher: u8, plain: &[u8]) -> Vec<u8> {
        let (salt, nonce) = ([7; 32], [9; 8]);
        let stream = Stream::new(SECRET, &salt, cipher, nonce).unwrap();
        let mut reply = [&salt[..], &[cipher], &nonce].concat();
        for (number, fragment) in (1..).zip(plain.chunks(FRAGMENT)) {
            let mut fragment = fragment.to_vec();
            let associated =
                stream.associated(number as usize == plain.len().div_ceil(FRAGMENT)).unwrap();
            stream
                .key
                .seal_in_place_append_tag(stream.nonce(number), associated, &mut fragment)
                .unwrap();
            reply.append(&mut fragment);
        }
        reply
    }

    #[test]
    fn each_cipher_opens_under_its_key_only() {
        let plain = vec![b'x'; FRAGMENT + 1];
        for cipher in 0..=2 {
            assert_eq!(open(SECRET, &seal(cipher, &plain)), Ok(plain.clone()));
            assert_eq!(open(b"another key", &seal(cipher, &plain)), Err(Error::Forged));
        }
    }

    #[test]
    fn a_reply_cut_between_fragments_does_not_open() {
        let reply = seal(2, &[b'x'; 2 * FRAGMENT]);
        assert_eq!(open(SECRET, &reply[..HEADER + FRAGMENT + TAG]), Err(Error::Forged));
        assert_eq!(open(SECRET, &reply[..HEADER]), Err(Error::TooShort));
    }

    proptest! {
        #![proptest_config(fuzzing())]

        #[test]
        fn fuzz_damage_never_opens(size in 1..3 * FRAGMENT, at in any::<prop::sample::Index>(), flip in 1..=255u8) {
            let mut reply = seal(2, &vec![b'x'; size]);
            let at = at.index(reply.len());
            prop_assert!(open(SECRET, &reply[..at]).is_err());
            prop_assert!(open(SECRET, &[&reply[..], &[flip]].concat()).is_err());
            reply[at] ^= flip;
            prop_assert!(open(SECRET, &reply).is_err());
        }

        #[test]
        fn fuzz_noise_never_opens(noise in prop::collection::vec(any::<u8>(), 0..200)) {
            prop_assert!(open(SECRET, &noise).is_err());
        }
    }
}
