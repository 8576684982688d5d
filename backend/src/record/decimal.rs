//! Exact decimal numbers whose sums can neither round nor, in practice, overflow.

use std::cmp::Ordering;
use std::fmt;

use compact_str::CompactString;

const DECIMALS: u8 = 18;
const ONE: u64 = 10u64.pow(DECIMALS as u32);
/// Integer digits of a number in a record: enough for any 64-bit integer.
const RECORD_DIGITS: i64 = 20;
/// Integer digits of a sum, which leaves room for 10^17 of the largest values.
const SUM_DIGITS: i64 = 37;
const MEAN_DECIMALS: u8 = 6;

const POWERS_OF_TEN: [u128; SUM_DIGITS as usize] = {
    let mut powers = [1; SUM_DIGITS as usize];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The number `floor + fraction / 10^18`.
///
/// Eighteen decimals hold what producers write after adding in floating point (`0.30000000000000004`).
/// One scaled `i128` could not hold those and large sums too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// Aligned as a word, which makes each of the fold's rows a quarter smaller.
#[repr(Rust, packed(8))]
pub struct Decimal {
    floor: i128,
    fraction: u64,
    /// Decimals to print. A result has the most that any operand had, so `1.50 + 1.5` is `3.00`.
    scale: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    #[error("is not a number")]
    Malformed,
    #[error("has a comma, which could separate thousands or decimals")]
    Comma,
    #[error("has more than {RECORD_DIGITS} digits before the decimal point")]
    TooLarge,
    #[error("has more than {DECIMALS} decimals")]
    TooPrecise,
}

impl Decimal {
    pub fn from_cents(cents: u32) -> Self {
        Self { floor: (cents / 100).into(), fraction: u64::from(cents % 100) * (ONE / 100), scale: 2 }
    }

    /// Reads a number from a record, in plain or exponent notation.
    pub fn parse(text: &[u8]) -> Result<Self, DecimalError> {
        Self::parse_within(text, RECORD_DIGITS)
    }

    /// Reads a stored sum, which may be larger than any one value.
    pub fn parse_sum(text: &[u8]) -> Result<Self, DecimalError> {
        Self::parse_within(text, SUM_DIGITS)
    }

    #[inline]
    fn parse_within(text: &[u8], integer_digits: i64) -> Result<Self, DecimalError> {
        let (negative, rest) = match text {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (integer, rest) = split_digits(rest);
        let (decimals, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            _ if integer.is_empty() && decimals.is_empty() => return Err(DecimalError::Malformed),
            [] => 0,
            [b'e' | b'E', exponent @ ..] => {
                let exponent = str::from_utf8(exponent).ok().and_then(|text| text.parse::<i32>().ok());
                exponent.ok_or(DecimalError::Malformed)?.into()
            }
            [b',', ..] => return Err(DecimalError::Comma),
            _ => return Err(DecimalError::Malformed),
        };

        // As nearly every amount is, and then each part fits one word.
        if exponent == 0 && integer.len().max(decimals.len()) <= DECIMALS.into() {
            let number =
                |digits: &[u8]| digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
            let fraction = number(decimals) * POWERS_OF_TEN[usize::from(DECIMALS) - decimals.len()] as u64;
            return Ok(Self { floor: number(integer).into(), fraction, scale: decimals.len() as u8 }
                .negated_if(negative));
        }
        let (mut whole, mut fraction) = (0u128, 0u64);
        let mut place: i64 = integer.len() as i64 + exponent;
        for digit in integer.iter().chain(decimals).map(|digit| digit - b'0') {
            place -= 1;
            if (0..integer_digits).contains(&place) {
                whole += u128::from(digit) * POWERS_OF_TEN[place as usize];
            } else if (-i64::from(DECIMALS)..0).contains(&place) {
                fraction += u64::from(digit) * POWERS_OF_TEN[(place + i64::from(DECIMALS)) as usize] as u64;
            } else if digit != 0 {
                return Err(if place < 0 { DecimalError::TooPrecise } else { DecimalError::TooLarge });
            }
        }
        let scale = (-place).clamp(0, DECIMALS.into()) as u8;
        Ok(Self { floor: whole as i128, fraction, scale }.negated_if(negative))
    }

    fn negated_if(self, negate: bool) -> Self {
        match self.fraction {
            _ if !negate => self,
            0 => Self { floor: -self.floor, ..self },
            fraction => Self { floor: -self.floor - 1, fraction: ONE - fraction, ..self },
        }
    }

    pub fn plus(self, other: Self) -> Self {
        let fraction = self.fraction + other.fraction;
        let carry = fraction >= ONE;
        Self {
            floor: self.floor + other.floor + i128::from(carry),
            fraction: if carry { fraction - ONE } else { fraction },
            scale: self.scale.max(other.scale),
        }
    }

    pub fn min(self, other: Self) -> Self {
        Self { scale: self.scale.max(other.scale), ..std::cmp::min_by(self, other, Self::compare) }
    }

    pub fn max(self, other: Self) -> Self {
        Self { scale: self.scale.max(other.scale), ..std::cmp::max_by(self, other, Self::compare) }
    }

    /// Orders by value, however many decimals are printed.
    pub fn compare(&self, other: &Self) -> Ordering {
        (self.floor, self.fraction).cmp(&(other.floor, other.fraction))
    }

    /// This sum over `count` values, rounded half away from zero to six decimals or the sum's own, if more.
    pub fn mean(self, count: u64) -> Self {
        let negative = self.floor < 0;
        let sum = self.negated_if(negative);
        let count = i128::from(count.max(1));
        let scale = self.scale.max(MEAN_DECIMALS);
        let step = POWERS_OF_TEN[usize::from(DECIMALS - scale)] as i128;
        let remainder = sum.floor % count * i128::from(ONE) + i128::from(sum.fraction);
        let fraction = ((2 * remainder + count * step) / (2 * count * step) * step) as u64;
        Self { floor: sum.floor / count + i128::from(fraction / ONE), fraction: fraction % ONE, scale }
            .negated_if(negative)
    }

    /// The same value with no zeros at the end of its decimals.
    pub fn normalized(mut self) -> Self {
        while self.scale > 0 && self.fraction.is_multiple_of(10u64.pow((DECIMALS - self.scale + 1).into())) {
            self.scale -= 1;
        }
        self
    }

    /// How many are printed.
    pub fn decimals(self) -> u8 {
        self.scale
    }

    /// The same value with at least this many decimals.
    pub fn padded(self, decimals: u8) -> Self {
        Self { scale: self.scale.max(decimals.min(DECIMALS)), ..self }
    }

    pub fn to_integer(self) -> Option<i64> {
        self.floor.try_into().ok().filter(|_| self.fraction == 0)
    }

    /// The whole part, and the thousandths above it.
    pub fn floor_and_thousandths(self) -> (i128, i64) {
        (self.floor, (self.fraction / (ONE / 1000)) as i64)
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl Decimal {
    /// Hands over its text in pieces. The formatting machinery would take longer than the rest of writing a row.
    #[inline]
    pub fn spell(self, mut push: impl FnMut(&str)) {
        let (negative, mut digits) = (self.floor < 0, itoa::Buffer::new());
        let Self { floor, fraction, scale } = self.negated_if(negative);
        if negative {
            push("-");
        }
        push(match u64::try_from(floor) {
            Ok(small) => digits.format(small),
            Err(_) => digits.format(floor),
        });
        if scale > 0 {
            // After a leading 1, which keeps the zeros.
            push(".");
            push(&digits.format((ONE + fraction) / POWERS_OF_TEN[usize::from(DECIMALS - scale)] as u64)[1..]);
        }
    }

    pub fn text(self) -> CompactString {
        let mut text = CompactString::default();
        self.spell(|piece| text.push_str(piece));
        text
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decimal(text: &str) -> Decimal {
        Decimal::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn digits_survive() {
        for text in
            ["0", "1099.00", "-0.01", "0.30000000000000004", "-99999999999999999999.999999999999999999"]
        {
            assert_eq!(decimal(text).to_string(), text);
        }
    }

    #[test]
    fn other_spellings_are_the_same_number() {
        let cases = [
            ("1.099e3", "1099"),
            ("15E-1", "1.5"),
            ("+.5", "0.5"),
            ("007.", "7"),
            ("-0.0", "0.0"),
            ("0e999", "0"),
        ];
        for (text, plain) in cases {
            assert_eq!(decimal(text).to_string(), plain);
        }
        assert_eq!(decimal("997.000").normalized().to_string(), "997");
        assert_eq!(decimal("-0.250").normalized().to_string(), "-0.25");
    }

    #[test]
    fn what_cannot_be_held_exactly_is_refused() {
        use DecimalError::*;
        let cases =
            [("1e20", TooLarge), ("1e-19", TooPrecise), ("1,099", Comma), ("", Malformed), ("-", Malformed)];
        for (text, error) in
            cases.into_iter().chain([("NaN", Malformed), ("1e", Malformed), ("1.2.3", Malformed)])
        {
            assert_eq!(Decimal::parse(text.as_bytes()), Err(error), "{text}");
        }
    }

    #[test]
    fn a_sum_may_outgrow_its_values() {
        let sum = decimal("99999999999999999999.5").plus(decimal("0.50"));
        assert_eq!(sum.to_string(), "100000000000000000000.00");
        assert_eq!(Decimal::parse_sum(sum.to_string().as_bytes()), Ok(sum));
    }

    #[test]
    fn means_round_half_away_from_zero() {
        let cases = [
            ("2", 3, "0.666667"),
            ("-0.000001", 2, "-0.000001"),
            ("2.9999999", 3, "1.0000000"),
            ("10.00", 4, "2.500000"),
        ];
        for (sum, count, mean) in cases {
            assert_eq!(decimal(sum).mean(count).to_string(), mean);
        }
    }

    proptest! {
        #![proptest_config(crate::record::seeded(256))]

        #[test]
        fn arithmetic_equals_that_of_scaled_integers(millionths in prop::collection::vec(any::<i64>(), 1..20)) {
            let text = |value: i128| {
                format!("{}{}.{:06}", if value < 0 { "-" } else { "" }, value.abs() / 1_000_000, value.abs() % 1_000_000)
            };
            let integers = || millionths.iter().map(|&value| i128::from(value));
            let folded = |step| integers().map(|value| decimal(&text(value))).reduce(step).unwrap().to_string();
            prop_assert_eq!(folded(Decimal::plus as fn(_, _) -> _), text(integers().sum()));
            prop_assert_eq!(folded(Decimal::min), text(integers().min().unwrap()));
            prop_assert_eq!(folded(Decimal::max), text(integers().max().unwrap()));
        }
    }
}
