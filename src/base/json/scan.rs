//! Finds where strings and objects end, sixteen bytes at a time.

use wide::u8x16;

const LANES: usize = 16;
/// Longer than nearly every key and value.
const WINDOW: usize = 32;
/// As many bytes as a mask has bits.
const BLOCK: usize = 64;

/// A bit for each of `bytes` that `test` holds for, the first in the lowest.
#[inline(always)]
fn mask(bytes: &[u8], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let chunks = bytes.as_chunks::<LANES>().0.iter().rev();
    chunks.fold(0, |mask, &chunk| mask << LANES | u64::from(test(u8x16::from_array(chunk)).to_bitmask()))
}

#[inline(always)]
fn is(chunk: u8x16, byte: u8) -> u8x16 {
    chunk.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn places(block: &[u8; BLOCK], byte: u8) -> u64 {
    mask(block, |chunk| is(chunk, byte))
}

/// The bytes before the first quote, backslash or control character.
#[inline(always)]
pub fn plain_length(window: &[u8; WINDOW]) -> usize {
    let stops = mask(window, |chunk| {
        is(chunk, b'"') | is(chunk, b'\\') | chunk.min(u8x16::splat(0x1f)).simd_eq(chunk)
    });
    (stops as u32).trailing_zeros() as usize
}

/// The length of the string that `bytes` begin with, quotes included, and whether it has escapes.
pub fn string_length(bytes: &[u8]) -> Option<(usize, bool)> {
    let (mut rest, mut has_escapes) = (bytes.strip_prefix(b"\"")?, false);
    loop {
        rest = match rest.get(rest.first_chunk().map_or(0, plain_length)..)? {
            [b'"', rest @ ..] => return Some((bytes.len() - rest.len(), has_escapes)),
            [b'\\', _, rest @ ..] => {
                has_escapes = true;
                rest
            }
            [b' '..=u8::MAX, rest @ ..] => rest,
            _ => return None,
        }
    }
}

/// The length of the object that `bytes` begin with, going by its braces outside strings.
pub fn object_length(bytes: &[u8]) -> Option<usize> {
    let (blocks, tail) = bytes.as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last.get_mut(..tail.len())?.copy_from_slice(tail);
    let (mut depth, mut in_string, mut escapes_next) = (0usize, false, false);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let mut escaped = u64::from(std::mem::take(&mut escapes_next));
        let mut backslashes = places(block, b'\\') & !escaped;
        while backslashes != 0 {
            let backslash = 1 << backslashes.trailing_zeros();
            escaped |= backslash << 1;
            escapes_next = backslash << 1 == 0;
            backslashes &= !(backslash | escaped);
        }
        // Each bit becomes the parity of the quotes up to it.
        let quotes = (places(block, b'"') & !escaped) ^ u64::from(in_string);
        let quoted = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |parity, shift| parity ^ parity << shift);
        in_string = quoted >> (BLOCK - 1) != 0;
        let opening = places(block, b'{') & !quoted;
        let mut braces = opening | places(block, b'}') & !quoted;
        while braces != 0 {
            let place = braces.trailing_zeros();
            depth = (depth + 2 * (opening >> place & 1) as usize).checked_sub(1)?;
            if depth == 0 {
                return Some(index * BLOCK + place as usize + 1);
            }
            braces &= braces - 1;
        }
    }
    None
}
