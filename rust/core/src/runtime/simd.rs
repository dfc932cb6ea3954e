//! The choice of vector instructions, made at run time.

use fearless_simd::Level;

use crate::error::{Error, Result};

const CAP_VARIABLE: &str = "SVMRS_SIMD";
/// Every level's name, with its rank. A cap admits the levels of its rank and below.
const RANKS: [(&str, u8); 5] =
    [("baseline", 0), ("sse4.2", 1), ("neon", 1), ("avx2", 2), ("avx512", 3)];

/// A set of vector instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    name: &'static str,
    pub(crate) level: Level,
}

impl SimdLevel {
    /// The levels that this processor can run, from the narrowest.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            ("baseline", Some(Level::baseline())),
            ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
            ("avx2", best.as_avx2().map(Level::Avx2)),
            ("avx512", best.as_avx512().map(Level::Avx512)),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels =
            [(if cfg!(target_arch = "aarch64") { "neon" } else { "baseline" }, Some(best))];
        levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level? })).collect()
    }

    /// The widest level that the processor has and the variable `SVMRS_SIMD` allows.
    pub fn detect() -> Result<Self> {
        let rank = |name: &str| RANKS.iter().find(|(known, _)| *known == name).map(|entry| entry.1);
        let cap = std::env::var(CAP_VARIABLE).unwrap_or_default().trim().to_lowercase();
        let highest = if cap.is_empty() { Some(u8::MAX) } else { rank(&cap) };
        let highest = highest.ok_or(Error::InvalidParameter {
            name: CAP_VARIABLE,
            requirement: "one of baseline, sse4.2, neon, avx2 and avx512",
            value: cap,
        })?;
        let levels = Self::available();
        let allowed = levels.iter().rfind(|level| rank(level.name) <= Some(highest));
        Ok(*allowed.unwrap_or(&levels[0]))
    }

    /// The name that `SVMRS_SIMD` knows it by.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The levels that this processor can run, and then its best again with the tile shapes of one
    /// that has the other number of registers.
    #[cfg(test)]
    pub(crate) fn with_every_shape() -> Vec<Self> {
        let mut levels = Self::available();
        let best = levels[levels.len() - 1];
        levels.push(Self { name: if best.has_32_registers() { "avx2" } else { "avx512" }, ..best });
        levels
    }

    /// Whether there are 32 vector registers rather than 16.
    pub(crate) fn has_32_registers(&self) -> bool {
        matches!(self.name, "avx512" | "neon")
    }
}
