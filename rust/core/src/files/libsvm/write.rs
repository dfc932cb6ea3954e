//! Writing a LIBSVM model, with each real in the fewest digits that read back as itself.

use std::cell::RefCell;
use std::fmt::{self, Display, Write};

use crate::data::SparseRow;
use crate::files::names::Named;
use crate::files::{FileError, Result, SvmType};
use crate::{Calibration, Model, Purpose, memory};

pub(in crate::files) fn write(model: &Model) -> Result<Vec<u8>> {
    check_kind(model)?;
    check_integers(model)?;
    // LIBSVM gives a tie to the class that it lists first.
    let order = model.conventions().class_order(model.parts().labels().len());
    let model = model.with_class_order(&order)?;
    // `Display` cannot report a failure of its own, so the row that it reads is allocated here.
    let lengths =
        model.parts().vectors.iter().flat_map(|all| (0..all.rows()).map(|v| all.stored_in(v)));
    let longest = lengths.max().unwrap_or(0);
    let (columns, values) = (memory::with_capacity(longest)?, memory::with_capacity(longest)?);
    Ok(memory::display(Text(&model, RefCell::new(SparseRow { columns, values })))?)
}

fn check_kind(model: &Model) -> Result<()> {
    let kernel = model.parts().kernel.traits();
    let lacking = match &model.parts().purpose {
        Purpose::OneVsRest { .. } => "a one-vs-rest classifier".into(),
        Purpose::Multilabel | Purpose::MultiRegress => "several outputs".into(),
        _ if !kernel.is_in_libsvm => format!("the {} kernel", kernel.name),
        _ => return Ok(()),
    };
    Err(FileError::Unrepresentable(lacking))
}

/// LIBSVM reads these into a C `int`.
fn check_integers(model: &Model) -> Result<()> {
    let parts = model.parts();
    let last_index = parts.features as f64 - f64::from(first_index(model) == 0);
    let degree =
        if parts.kernel.traits().parameters.contains(&"degree") { parts.kernel.degree } else { 0 };
    let labels = parts.labels().iter().map(|&label| ("class label", label));
    let mut integers = labels.chain([("degree", degree.into()), ("feature index", last_index)]);
    match integers.find(|&(_, value)| f64::from(value as i32) != value) {
        Some((what, value)) => Err(FileError::Unrepresentable(format!(
            "the {what} {value}, which is not an integer of 32 bits"
        ))),
        None => Ok(()),
    }
}

fn first_index(model: &Model) -> u32 {
    u32::from(!model.conventions().zero_based || model.parts().vectors.is_none())
}

pub(super) struct Real(pub f64);

impl Display for Real {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = ryu::Buffer::new();
        let digits = buffer.format(self.0 + 0.0);
        out.write_str(digits.strip_suffix(".0").unwrap_or(digits))
    }
}

fn entry<V: Display>(
    out: &mut impl Write,
    keyword: &str,
    values: impl IntoIterator<Item = V>,
) -> fmt::Result {
    out.write_str(keyword)?;
    values.into_iter().try_for_each(|value| write!(out, " {value}"))?;
    writeln!(out)
}

struct Text<'a>(&'a Model, RefCell<SparseRow>);

impl Text<'_> {
    fn header(&self, out: &mut impl Write) -> fmt::Result {
        let parts = self.0.parts();
        let kernel = parts.kernel;
        entry(out, "svm_type", [SvmType::of(self.0).word()])?;
        entry(out, "kernel_type", [kernel.kind.word()])?;
        let settings =
            [("degree", kernel.degree.into()), ("gamma", kernel.gamma), ("coef0", kernel.coef0)];
        for (keyword, value) in settings {
            if kernel.traits().parameters.contains(&keyword) {
                entry(out, keyword, [Real(value)])?;
            }
        }
        entry(out, "nr_class", [parts.classes()])?;
        entry(out, "total_sv", [parts.support.len()])?;
        entry(out, "rho", parts.intercepts.iter().map(|intercept| Real(-intercept)))?;
        if let Purpose::Classify { labels, .. } = &parts.purpose {
            entry(out, "label", labels.iter().map(|&label| label as i32))?;
        }
        match &parts.calibration {
            Some(Calibration::Sigmoids(all)) => {
                entry(out, "probA", all.iter().map(|sigmoid| Real(sigmoid.a)))?;
                entry(out, "probB", all.iter().map(|sigmoid| Real(sigmoid.b)))?;
            }
            Some(Calibration::NoiseScale(scale)) => entry(out, "probA", [Real(*scale)])?,
            Some(Calibration::DensityMarks(marks)) => {
                entry(out, "prob_density_marks", marks.map(Real))?
            }
            Some(Calibration::NoiseScales(_)) | None => {}
        }
        if let Purpose::Classify { counts, .. } = &parts.purpose {
            entry(out, "nr_sv", counts)?;
        }
        writeln!(out, "SV")
    }
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.header(out)?;
        let (parts, first, mut row) = (self.0.parts(), first_index(self.0), self.1.borrow_mut());
        // A reader can tell that the indices start at 0 only if some vector has that index.
        let needs_index_zero = parts.vectors.as_ref().is_some_and(|vectors| {
            first == 0
                && vectors.columns() > 0
                && (0..vectors.rows()).all(|row| vectors.get(row, 0) == 0.0)
        });
        for (vector, sample) in parts.support.iter().enumerate() {
            for &coefficient in parts.coefficients.iter().skip(vector).step_by(parts.support.len())
            {
                write!(out, "{} ", Real(coefficient))?;
            }
            if vector == 0 && needs_index_zero {
                out.write_str("0:0 ")?;
            }
            match &parts.vectors {
                Some(vectors) => vectors.read_row(vector, &mut row),
                None => write!(out, "0:{} ", sample + first)?,
            }
            for (column, &value) in row.columns.iter().zip(&row.values) {
                write!(out, "{}:{} ", column + first, Real(value))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
