//! Where a percentile lies among sorted values.

use crate::error::{Error, Result};
use crate::number::one_nan;

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fraction(f64);

impl Fraction {
    pub(crate) fn new(fraction: f64) -> Result<Self> {
        if (0.0..=1.0).contains(&fraction) {
            return Ok(Self(fraction));
        }
        Err(Error::Invalid(format!("a percentile must be from 0 to 1, not {fraction}")))
    }

    /// This fraction of `whole`. As floats, 0.07 times 100 is a little over 7, which is not what was meant.
    fn of(self, whole: u64) -> f64 {
        let product = self.0 * whole as f64;
        if (product - product.round()).abs() <= product * f64::EPSILON { product.round() } else { product }
    }

    /// The place, from zero, of the first of `rows` sorted values at which this fraction of them is reached.
    pub(crate) fn place(self, rows: u64) -> u64 {
        (self.of(rows).ceil() as u64).min(rows).saturating_sub(1)
    }

    /// The two places from zero to `last` that this fraction lies between, and how far it lies toward the second.
    pub(crate) fn between(self, last: u64) -> ([u64; 2], f64) {
        let place = self.of(last);
        ([place.floor(), place.ceil()].map(|place| last.min(place as u64)), place.fract())
    }
}

/// The value that lies `weight` of the way from `a` to `b`.
pub(crate) fn interpolate(a: f64, b: f64, weight: f64) -> f64 {
    if a == b {
        a
    } else if (b - a).is_finite() {
        a + (b - a) * weight
    } else {
        one_nan(a * (1.0 - weight) + b * weight)
    }
}
