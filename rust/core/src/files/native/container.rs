//! The envelope of every version: a safetensors file that ends in the SHA-256 of all before it.

use std::collections::HashMap;

use bytemuck::Pod;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::files::{FileError, Result};
use crate::memory::{self, Reserve};

/// The version of the format that this release writes, and the newest that it reads.
pub const VERSION: u64 = 2;
/// The one entry of the header's `__metadata__`. Several would be written in no fixed order.
const KEY: &str = "svmrs";
/// Tensors are laid out by falling alignment and then by name, which puts this one last.
const CHECKSUM: &str = "sha256";
const CHECKSUM_BYTES: usize = 32;
/// A bound on what serde allocates for each byte of a header, which lists a word for each report.
const BYTES_PER_HEADER_BYTE: usize = 12;

const _: () = assert!(cfg!(target_endian = "little"), "tensors are copied as they lie in memory");

/// A type of number that a tensor can hold.
pub(super) trait Element: Pod {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }
    )*};
}
elements!(u8 => U8, u32 => U32, u64 => U64, f32 => F32, f64 => F64);

pub(super) fn inconsistent(flaw: impl ToString) -> FileError {
    FileError::Inconsistent(flaw.to_string())
}

/// Whether the bytes start as a safetensors file does: with a 64-bit length, and then JSON.
pub(in crate::files) fn is_native(bytes: &[u8]) -> bool {
    matches!(bytes, [_, _, _, _, 0, 0, 0, 0] | [_, _, _, _, 0, 0, 0, 0, b'{', ..])
        // A LIBSVM model may start with a comment, and a header's length is a multiple of 8.
        || (bytes.get(8..10) == Some(b"{\"") && !bytes.starts_with(b"#"))
}

/// Sets the checksum of a file in the svmrs format, after a deliberate change to it.
pub fn seal(bytes: &mut [u8]) {
    if let Some((contents, checksum)) = bytes.split_last_chunk_mut::<CHECKSUM_BYTES>() {
        *checksum = Sha256::digest(contents).into();
    }
}

fn is_sealed(bytes: &[u8]) -> bool {
    bytes
        .split_last_chunk::<CHECKSUM_BYTES>()
        .is_some_and(|(contents, checksum)| Sha256::digest(contents)[..] == checksum[..])
}

/// The tensors of a file that is being written.
#[derive(Default)]
pub(super) struct Writer<'a>(Vec<(&'static str, TensorView<'a>)>);

impl<'a> Writer<'a> {
    pub fn table<E: Element>(
        &mut self,
        name: &'static str,
        shape: &[usize],
        values: &'a [E],
    ) -> Result<()> {
        let view = TensorView::new(E::DTYPE, shape.to_vec(), bytemuck::cast_slice(values));
        self.0.push((name, view.map_err(inconsistent)?));
        Ok(())
    }

    pub fn list<E: Element>(&mut self, name: &'static str, values: &'a [E]) -> Result<()> {
        self.table(name, &[values.len()], values)
    }

    pub fn finish(mut self, description: &impl Serialize) -> Result<Vec<u8>> {
        self.list(CHECKSUM, &[0u8; CHECKSUM_BYTES])?;
        let description = serde_json::to_string(description).map_err(inconsistent)?;
        // The library cannot report a failed allocation.
        let data: usize = self.0.iter().map(|(_, tensor)| tensor.data().len()).sum();
        let _reserve = Reserve::hold(data + BYTES_PER_HEADER_BYTE * description.len())?;
        let entries = HashMap::from([(KEY.into(), description)]);
        let mut bytes = safetensors::serialize(self.0, Some(entries)).map_err(inconsistent)?;
        seal(&mut bytes);
        Ok(bytes)
    }
}

/// The tensors of a file that is whole, unaltered and of a known version.
pub(super) struct Reader<'a> {
    header: Metadata,
    data: &'a [u8],
    _reserve: Reserve,
}

impl<'a> Reader<'a> {
    /// Checks the envelope, and returns the tensors and the description.
    pub fn open<D: DeserializeOwned>(bytes: &'a [u8]) -> Result<(Self, D)> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            version: u64,
        }

        let this = Self::split(bytes)?;
        let Some(description) = this.header.metadata().as_ref().and_then(|all| all.get(KEY)) else {
            return Err(FileError::NotAModel(
                "it is a safetensors file that svmrs did not write".into(),
            ));
        };
        if !is_sealed(bytes) {
            return Err(FileError::Altered("its checksum does not match".into()));
        }
        match serde_json::from_str::<Versioned>(description).map_err(inconsistent)?.version {
            0 => Err(inconsistent("there is no format version 0")),
            1..=VERSION => {
                let description = serde_json::from_str(description).map_err(inconsistent)?;
                Ok((this, description))
            }
            version => Err(FileError::Newer(version)),
        }
    }

    /// Unlike the library's own reader, this tells a short file from a damaged one.
    fn split(bytes: &'a [u8]) -> Result<Self> {
        let cut = |place: String| FileError::Truncated(format!("{place}; copy or save it again"));
        let in_header = || cut("it ends inside its header".into());
        let (length, rest) = bytes.split_first_chunk().ok_or_else(in_header)?;
        let length = usize::try_from(u64::from_le_bytes(*length)).unwrap_or(usize::MAX);
        let Some((header, data)) = rest.split_at_checked(length) else {
            return Err(match serde_json::from_slice::<serde::de::IgnoredAny>(rest) {
                Err(error) if !error.is_eof() => {
                    FileError::Altered("its header's length is wrong".into())
                }
                _ => in_header(),
            });
        };
        let _reserve = Reserve::hold(BYTES_PER_HEADER_BYTE.saturating_mul(header.len()))?;
        let header: Metadata = serde_json::from_slice(header).map_err(|error| {
            let flaw = format!("its header cannot be read ({error})");
            if is_sealed(bytes) { inconsistent(flaw) } else { FileError::Altered(flaw) }
        })?;
        match (header.data_len(), data.len()) {
            (listed, held) if listed == held => Ok(Self { header, data, _reserve }),
            _ if is_sealed(bytes) => Err(inconsistent("its header does not match its length")),
            (listed, held) if listed > held => {
                Err(cut(format!("it has {held} of its {listed} bytes of data")))
            }
            (listed, held) => Err(FileError::Altered(format!(
                "it has {} extra bytes after the end of its data",
                held - listed
            ))),
        }
    }

    /// Whether there is a tensor of this name.
    pub fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    /// Whether there is one of this name and type.
    pub fn holds<E: Element>(&self, name: &str) -> bool {
        self.header.info(name).is_some_and(|info| info.dtype == E::DTYPE)
    }

    /// A tensor of this shape.
    pub fn table<E: Element>(&self, name: &str, shape: &[usize]) -> Result<Vec<E>> {
        self.tensor(name, |actual| actual == shape)
    }

    /// A tensor of one dimension.
    pub fn list<E: Element>(&self, name: &str) -> Result<Vec<E>> {
        self.tensor(name, |shape| shape.len() == 1)
    }

    fn tensor<E: Element>(&self, name: &str, fits: impl Fn(&[usize]) -> bool) -> Result<Vec<E>> {
        let info = self.header.info(name);
        let bytes = info
            .filter(|info| info.dtype == E::DTYPE && fits(&info.shape))
            .and_then(|info| self.data.get(info.data_offsets.0..info.data_offsets.1))
            .ok_or_else(|| {
                inconsistent(format!(
                    "the tensor {name} is missing, or has the wrong type or shape"
                ))
            })?;
        Ok(memory::collect(bytes.chunks_exact(size_of::<E>()).map(bytemuck::pod_read_unaligned))?)
    }
}
