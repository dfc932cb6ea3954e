//! Reading a LIBSVM model. Memory follows the text, never the counts that it claims.

use super::ending::{self, Ending};
use super::header::{Header, LIBSVM, Line, lines};
use crate::files::{Conventions, FileError, Result, Rules, SvmType, Warning, calibration_from};
use crate::memory;
use crate::model::DENSITY_MARKS;
use crate::svmlight::text::{self, content, quoted};
use crate::{Calibration, Kernel, KernelKind, Layout, Matrix, Model, ModelParts, Purpose};

pub(in crate::files) fn read(bytes: &[u8], zero_based: bool) -> Result<(Model, Option<Warning>)> {
    check_is_model(bytes)?;
    let model = parse(bytes, zero_based);
    let is_ending = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let (before, last) = bytes.split_at(bytes.iter().rposition(is_ending).map_or(0, |at| at + 1));
    if last.contains(&b'#') || content(last) == Ok("") {
        return Ok((model?, None));
    }
    let cut = || {
        FileError::Truncated(
            "its last line has no line feed, and looks cut short; copy the file again, or add a \
             line feed if that line is whole"
                .into(),
        )
    };
    let model = model.map_err(|error| match error {
        FileError::Malformed { line, .. } if line > text::lines(before).count() => cut(),
        other => other,
    })?;
    match ending::judge(&model, before, last) {
        Ending::Whole => Ok((model, None)),
        Ending::Doubtful => Ok((model, Some(Warning::MayBeTruncated))),
        Ending::Cut => Err(cut()),
    }
}

fn parse(bytes: &[u8], zero_based: bool) -> Result<Model> {
    let mut lines = lines(bytes);
    let header = Header::read(&mut lines, &LIBSVM)?;
    let (svm_type, kernel): (SvmType, _) = (header.choice()?, kernel(&header)?);
    // Some extensions of LIBSVM use these names for other formulas.
    if !kernel.traits().is_in_libsvm {
        let name = kernel.traits().name;
        return Err(FileError::Inconsistent(format!("LIBSVM has no kernel_type {name}")));
    }
    let classes = header.number::<u32>("nr_class")? as usize;
    let total = header.number::<u32>("total_sv")? as usize;
    let purpose = svm_type.purpose(|| {
        let labels = header.numbers::<i32>("label", classes)?.into_iter().map(f64::from);
        let counts = header.numbers::<u32>("nr_sv", classes)?.into_iter().map(|n| n as usize);
        Ok((memory::collect(labels)?, memory::collect(counts)?))
    })?;
    if classes == 0 || (classes != 2 && !matches!(purpose, Purpose::Classify { .. })) {
        let name = svm_type.name();
        return Err(FileError::Inconsistent(format!("nr_class cannot be {classes} for {name}")));
    }
    let functions = classes.saturating_mul(classes - 1) / 2;
    let mut intercepts = header.numbers::<f64>("rho", functions)?;
    intercepts.iter_mut().for_each(|rho| *rho = 0.0 - *rho);
    let calibration = calibration(&header, &purpose, functions)?;

    let mut table = Table { starts: vec![0], ..Table::default() };
    lines.try_for_each(|line| table.push(line?, classes - 1, kernel.kind))?;
    let rows = table.starts.len() - 1;
    if rows != total {
        let flaw = format!("total_sv is {total}, but {rows} support vectors follow");
        return Err(if rows < total {
            FileError::Truncated(flaw)
        } else {
            FileError::Inconsistent(flaw)
        });
    }
    let Table { coefficients, starts, mut indices, values } = table;
    let mut by_line = memory::with_capacity(coefficients.len())?;
    for line in 0..classes - 1 {
        by_line.extend(coefficients.iter().skip(line).step_by(classes - 1));
    }

    let is_precomputed = kernel.traits().is_given;
    let zero_based = !is_precomputed && (zero_based || indices.contains(&0));
    indices.iter_mut().for_each(|index| *index -= u32::from(!zero_based));
    let features = indices.iter().max().map_or(0, |&last| last as usize + 1);
    let (support, vectors) = if is_precomputed {
        (indices, None)
    } else {
        let layout = Layout::Csr { starts: starts.into(), columns: indices.into() };
        (memory::collect(0..rows as u32)?, Some(Matrix::new(rows, features, layout, values)?))
    };
    let parts = ModelParts {
        kernel,
        purpose,
        features,
        support,
        vectors,
        coefficients: by_line,
        intercepts,
        calibration,
    };
    let conventions =
        Conventions { rules: Rules::Libsvm, any_width: true, zero_based, ..Conventions::default() };
    svm_type.assign(&Model::new(parts)?.with_conventions(conventions)?)
}

/// Tells other kinds of file from a faulty model.
fn check_is_model(bytes: &[u8]) -> Result<()> {
    let mut first = None;
    for line in lines(bytes) {
        let binary = "it is a pickle or other binary, compressed, or not UTF-8";
        let word = line.map_err(|_| FileError::NotAModel(binary.into()))?.words.next();
        if word.is_some_and(|word| word.eq_ignore_ascii_case("svm_type")) {
            return Ok(());
        }
        first = first.or(word);
    }
    Err(match first {
        None => FileError::Truncated("it is empty".into()),
        Some(word) => {
            FileError::NotAModel(format!("it starts with {}, and has no svm_type", quoted(word)))
        }
    })
}

fn kernel(header: &Header<'_>) -> Result<Kernel> {
    let kind: KernelKind = header.choice()?;
    let [has_degree, has_gamma, has_coef0] =
        ["degree", "gamma", "coef0"].map(|name| kind.traits().parameters.contains(&name));
    Ok(Kernel {
        kind,
        degree: if has_degree { header.number("degree")? } else { 3 },
        gamma: if has_gamma { header.number("gamma")? } else { 0.0 },
        coef0: if has_coef0 { header.number("coef0")? } else { 0.0 },
    })
}

fn calibration(
    header: &Header<'_>,
    purpose: &Purpose,
    functions: usize,
) -> Result<Option<Calibration>> {
    let values = match purpose {
        Purpose::Classify { .. } if header.has("probA") || header.has("probB") => {
            let (a, b) = (header.numbers("probA", functions)?, header.numbers("probB", functions)?);
            memory::collect(a.into_iter().zip(b).map(<[f64; 2]>::from))?.into_flattened()
        }
        Purpose::Regress if header.has("probA") => header.numbers("probA", 1)?,
        Purpose::DetectNovelty if header.has("prob_density_marks") => {
            header.numbers("prob_density_marks", DENSITY_MARKS)?
        }
        _ => return Ok(None),
    };
    calibration_from(&values, purpose).map(Some)
}

/// The lines after `SV`.
#[derive(Default)]
struct Table {
    /// Vector after vector.
    coefficients: Vec<f64>,
    starts: Vec<usize>,
    /// The features' indices; with a precomputed kernel, the vectors' serial numbers.
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Table {
    fn push(&mut self, line: Line<'_>, coefficients: usize, kind: KernelKind) -> Result<()> {
        let mut words = line.words.clone();
        for _ in 0..coefficients {
            let coefficient = line.parse(words.next().unwrap_or_default(), "a coefficient")?;
            memory::push(&mut self.coefficients, coefficient)?;
        }
        if kind.traits().is_given {
            let serial = words.next().and_then(|word| word.strip_prefix("0:"));
            match serial.map(|serial| line.parse(serial, "a serial number")).transpose()? {
                Some(serial @ 1..) if words.next().is_none() => {
                    memory::push(&mut self.indices, serial)?
                }
                _ => {
                    return Err(
                        line.error("expected only 0:n, with n a sample's number from 1".into())
                    );
                }
            }
        }
        let mut last = None;
        for word in words {
            let (index, value) = word
                .split_once(':')
                .ok_or_else(|| line.error(format!("expected index:value; got {}", quoted(word))))?;
            let index = line.parse(index, "an index")?;
            if let Some(last) = last.replace(index).filter(|&last| last >= index) {
                return Err(
                    line.error(format!("indices must increase, but {index} follows {last}"))
                );
            }
            memory::push(&mut self.indices, index)?;
            memory::push(&mut self.values, line.parse(value, "a feature")?)?;
        }
        Ok(memory::push(&mut self.starts, self.indices.len())?)
    }
}
