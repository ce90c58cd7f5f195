//! Hashes for names and marks.

/// Lower-case hexadecimal SHA-256.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes.as_ref());
    let nibbles = digest.as_ref().iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}

/// Its first `length` digits.
pub fn short_sha256(bytes: impl AsRef<[u8]>, length: usize) -> String {
    sha256(bytes).chars().take(length).collect()
}
