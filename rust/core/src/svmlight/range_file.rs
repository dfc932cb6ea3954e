//! The range files of `svm-scale`.
//!
//! Optionally the lines `y`, `lower upper` and `min max` for the labels. Then `x`, `lower upper`,
//! and `index min max` for each feature.

use std::collections::HashMap;
use std::fmt;

use super::digits::general;
use super::scale::make_room;
use super::text::{Parsed, content, error_at, index, lines, number, or_invisible, quoted};
use super::{Interval, Scaling};
use crate::error::{Error, Result};

impl Scaling {
    /// Reads a range file. [`Display`](fmt::Display) writes one.
    pub fn from_range_file(text: &[u8]) -> Result<Self> {
        let mut file = RangeFile::default();
        for (line, place) in lines(text).zip(1..) {
            make_room(&mut file.features)?;
            content(line)
                .and_then(|line| file.add(line).map_err(|cause| or_invisible(line, cause)))
                .map_err(|cause| error_at(place, &cause))?;
        }
        let Next::Feature(limits) = file.next else {
            let expected = file.next.description();
            return Err(Error::InvalidData(format!("the range file ends before {expected}")));
        };
        Self::of_varying(limits, file.features.into_iter(), file.labels)
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends =
            |range: Interval| format!("{} {}", general(range.low, 17), general(range.high, 17));
        if let Some((limits, range)) = self.labels {
            writeln!(out, "y\n{}\n{}", ends(limits), ends(range))?;
        }
        writeln!(out, "x\n{}", ends(self.limits))?;
        self.features
            .iter()
            .try_for_each(|&(index, range)| writeln!(out, "{index} {}", ends(range)))
    }
}

/// The line that is due, with the limits that it goes with.
#[derive(Clone, Copy, Default)]
enum Next {
    #[default]
    Heading,
    LabelLimits,
    LabelRange(Interval),
    FeatureHeading,
    FeatureLimits,
    Feature(Interval),
}

impl Next {
    fn description(self) -> &'static str {
        match self {
            Self::Heading => "the \"x\" or \"y\" that starts a range file",
            Self::LabelLimits | Self::FeatureLimits => "\"lower upper\"",
            Self::LabelRange(_) => "the labels' \"min max\"",
            Self::FeatureHeading => "\"x\"",
            Self::Feature(_) => "\"index min max\"",
        }
    }
}

#[derive(Default)]
struct RangeFile {
    next: Next,
    labels: Option<(Interval, Interval)>,
    features: HashMap<u32, Interval>,
}

impl RangeFile {
    fn add(&mut self, line: &str) -> Parsed<()> {
        let tokens: Vec<&str> = line.split_whitespace().take(4).collect();
        self.next = match (self.next, &tokens[..]) {
            (next, []) => next,
            (Next::Heading, ["y"]) => Next::LabelLimits,
            (Next::Heading | Next::FeatureHeading, ["x"]) => Next::FeatureLimits,
            (Next::LabelLimits, [low, high]) => Next::LabelRange(limits(low, high)?),
            (Next::FeatureLimits, [low, high]) => Next::Feature(limits(low, high)?),
            (Next::LabelRange(limits), [low, high]) => {
                self.labels = Some((limits, range(low, high)?));
                Next::FeatureHeading
            }
            (Next::Feature(_), [feature, low, high]) => {
                if self.features.insert(index(feature)?, range(low, high)?).is_some() {
                    return Err(format!(
                        "index {feature} is repeated; give each feature one range"
                    ));
                }
                self.next
            }
            (next, _) => {
                return Err(format!("expected {}, not {}", next.description(), quoted(line)));
            }
        };
        Ok(())
    }
}

fn range(low: &str, high: &str) -> Parsed<Interval> {
    let (low, high) = (number(low, "lower end")?, number(high, "upper end")?);
    if low > high {
        return Err(format!("the lower end {low:?} is above the upper end {high:?}"));
    }
    Ok(Interval { low, high })
}

fn limits(low: &str, high: &str) -> Parsed<Interval> {
    let limits = range(low, high)?;
    limits.check_as_limits().map_err(|error| error.to_string())?;
    Ok(limits)
}
