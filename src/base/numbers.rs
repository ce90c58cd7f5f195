//! The numbers that durations, quantities, versions and addresses begin with.

/// Whether there is a minus, and what follows the sign.
pub fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// At least one digit, and what follows the digits. `None` too if the number does not fit.
#[inline]
pub fn split_number<N: TryFrom<u64>>(text: &str) -> Option<(N, &str)> {
    let (mut number, mut length) = (0u64, 0);
    for digit in text.bytes().take_while(u8::is_ascii_digit) {
        number = number.checked_mul(10)?.checked_add((digit - b'0').into())?;
        length += 1;
    }
    Some((number.try_into().ok()?, text.get(length..).filter(|_| length > 0)?))
}

/// The digits before the point, those after it, and the rest. There is at least one digit.
pub fn split_decimal(text: &str) -> Option<(&str, &str, &str)> {
    fn digits(text: &str) -> (&str, &str) {
        text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
    }
    let (whole, rest) = digits(text);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
    (!whole.is_empty() || !fraction.is_empty()).then_some((whole, fraction, rest))
}
