//! A file of the coefficients so far, from which another coordinator can resume.
//!
//! It is only a place to start: whatever it holds, the fit ends at the same optimum.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::messages::{decode, encode};
use crate::data::{Member, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::files::atomic;
use crate::kernel::Kernel;
use crate::model::Scope;
use crate::solver::Change;
use crate::train::{Dataset, Formulation};

const SIGNATURE: &[u8] = b"svmrs checkpoint 1\n";

#[derive(Serialize, Deserialize)]
struct Contents {
    /// Of the data and the problem.
    digest: u64,
    /// By each subproblem's key, its non-zero coefficients by sample.
    subproblems: BTreeMap<u64, BTreeMap<u32, f64>>,
}

pub(super) struct Checkpoint<'a> {
    path: &'a Path,
    interval: Duration,
    written_at: Instant,
    contents: Contents,
}

fn digest(bytes: &[u8]) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |digest, &byte| digest << 8 | u64::from(byte))
}

impl<'a> Checkpoint<'a> {
    /// Reads the file, or creates it. One that is not this fit's is refused and left as it is.
    pub fn open(
        path: &'a Path,
        interval: Duration,
        (formulation, data, (kernel, centre)): (Formulation, &Dataset<'_>, (Kernel, &SparseRow)),
    ) -> Result<Self> {
        // The last digits of a gamma that comes from the data depend on how the rows are divided.
        let problem =
            format!("{formulation:?} {:.5?}", Kernel { gamma: kernel.gamma.ln(), ..kernel });
        let digest =
            digest(&encode(&(problem, centre, data.targets, data.weights, data.class_weights))?);
        let refuse = |why: &str| {
            let message = format!(
                "the checkpoint {} {why}; delete it, or choose another path",
                path.display()
            );
            Error::InvalidData(message)
        };
        let contents = match std::fs::read(path) {
            Ok(bytes) if !bytes.is_empty() => bytes
                .strip_prefix(SIGNATURE)
                .and_then(|body| decode::<Contents>(body).ok())
                .ok_or_else(|| refuse("is damaged, or is another kind of file"))?,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(unusable(path, error)),
            _ => Contents { digest, subproblems: BTreeMap::new() },
        };
        if contents.digest != digest {
            return Err(refuse("was written by a fit with other data or parameters"));
        }
        let mut checkpoint = Self { path, interval, written_at: Instant::now(), contents };
        checkpoint.write()?;
        Ok(checkpoint)
    }

    /// The key of the subproblem whose samples have these ids. All outputs have the same ones.
    pub fn key(scope: Scope, ids: &[SampleId]) -> u64 {
        let output = if let Scope::Output(output) = scope { output as u64 } else { 0 };
        digest(&Vec::from_iter(ids.iter().flat_map(|id| id.0.to_le_bytes()))) ^ output
    }

    pub fn coefficients(&self, key: u64, members: usize) -> Option<Vec<f64>> {
        let saved = self.contents.subproblems.get(&key)?;
        let of = |sample| saved.get(&sample).copied().filter(|b| b.is_finite()).unwrap_or(0.0);
        Some((0..members as u32).map(of).collect())
    }

    /// Sets a subproblem's coefficients to zero.
    pub fn forget(&mut self, key: u64) {
        self.contents.subproblems.remove(&key);
    }

    /// Notes some changes, and writes the file if that is due.
    pub fn record(&mut self, key: u64, changes: &[Change]) -> Result<()> {
        let coefficients = self.contents.subproblems.entry(key).or_default();
        for &Change { member: Member(sample), coefficient, .. } in changes {
            match coefficient {
                0.0 => coefficients.remove(&sample),
                _ => coefficients.insert(sample, coefficient),
            };
        }
        if self.written_at.elapsed() >= self.interval { self.write() } else { Ok(()) }
    }

    pub fn write(&mut self) -> Result<()> {
        let bytes = [SIGNATURE, &encode(&self.contents)?].concat();
        atomic::write(self.path, &bytes).map_err(|error| unusable(self.path, error))?;
        self.written_at = Instant::now();
        Ok(())
    }
}

fn unusable(path: &Path, error: std::io::Error) -> Error {
    Error::Resources(format!("cannot use the checkpoint {}: {error}", path.display()))
}
