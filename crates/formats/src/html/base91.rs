//! Bytes as text that is safe in a script element, in a thirteenth less room than base 64.

/// The digits are the characters from `#` to `~`, less `<`.
fn digit(value: u32) -> u8 {
    let character = b'#' + value as u8;
    character + u8::from(character >= b'<')
}

/// Each 13 bits, lowest first, as two digits, lowest first. The last are filled up with zeros.
pub fn encode(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len() * 16 / 13 + 2);
    let mut put = |bits: u32| text.extend([digit((bits & 0x1fff) % 91), digit((bits & 0x1fff) / 91)]);
    let (mut pending, mut count) = (0u32, 0);
    for &byte in bytes {
        pending |= u32::from(byte) << count;
        count += 8;
        if count >= 13 {
            put(pending);
            pending >>= 13;
            count -= 13;
        }
    }
    if count > 0 {
        put(pending);
    }
    text
}
