//! LIBLINEAR's model files: a header of keywords, the line `w`, and a line of weights for each
//! feature. If `bias` is not negative, the last line is that of a constant feature of that value.

use std::fmt::{self, Write};

use super::header::{Header, Syntax, lines};
use super::write::Real;
use crate::files::{Conventions, FileError, ModelFile, Result, Warning};
use crate::linear::{LinearModel, LinearParams, Loss, Penalty};
use crate::svmlight::text::quoted;
use crate::{data, memory};

const SYNTAX: Syntax = Syntax {
    program: "LIBLINEAR",
    keywords: &["solver_type", "nr_class", "label", "nr_feature", "bias", "rho"],
    end: "w",
};

/// The solvers of SVMs, with what each minimises. The format does not record epsilon.
const SOLVERS: [(&str, Penalty, Loss); 8] = [
    ("L2R_L2LOSS_SVC_DUAL", Penalty::L2, Loss::SquaredHinge),
    ("L2R_L2LOSS_SVC", Penalty::L2, Loss::SquaredHinge),
    ("L2R_L1LOSS_SVC_DUAL", Penalty::L2, Loss::Hinge),
    ("MCSVM_CS", Penalty::L2, Loss::CrammerSinger),
    ("L1R_L2LOSS_SVC", Penalty::L1, Loss::SquaredHinge),
    ("L2R_L2LOSS_SVR", Penalty::L2, Loss::SquaredEpsilonInsensitive(0.0)),
    ("L2R_L2LOSS_SVR_DUAL", Penalty::L2, Loss::SquaredEpsilonInsensitive(0.0)),
    ("L2R_L1LOSS_SVR_DUAL", Penalty::L2, Loss::EpsilonInsensitive(0.0)),
];

pub(in crate::files) fn is_liblinear(bytes: &[u8]) -> bool {
    let mut header = lines(bytes).map_while(Result::ok).take(SYNTAX.keywords.len());
    header
        .any(|mut line| line.words.next().is_some_and(|it| it.eq_ignore_ascii_case("solver_type")))
}

/// The model in its kernel form. Its metadata is the line `liblinear SOLVER BIAS`.
pub(in crate::files) fn read(bytes: &[u8]) -> Result<(ModelFile, Option<Warning>)> {
    let mut lines = lines(bytes);
    let header = Header::read(&mut lines, &SYNTAX)?;
    let word = header.word("solver_type")?;
    let Some(&(solver, _, loss)) = SOLVERS.iter().find(|it| it.0.eq_ignore_ascii_case(&word))
    else {
        let kind = match &*word {
            "l2r_lr" | "l1r_lr" | "l2r_lr_dual" => "is logistic regression, which is not an SVM",
            "oneclass_svm" => "is a one-class SVM, which svmrs reads only from LIBSVM's files",
            _ => "is unknown",
        };
        return Err(FileError::NotAModel(format!(
            "its LIBLINEAR solver {} {kind}; train it again with -s 1 to 5, or 11 to 13",
            quoted(&word.to_ascii_uppercase())
        )));
    };
    let (classes, bias) =
        (header.number::<u32>("nr_class")? as usize, header.number::<f64>("bias")?);
    if classes < 2 || classes > 2 && loss.epsilon().is_some() {
        return Err(FileError::Inconsistent(format!("nr_class cannot be {classes} for {solver}")));
    }
    let mut labels = Vec::new();
    if loss.epsilon().is_none() {
        labels =
            memory::collect(header.numbers::<i32>("label", classes)?.into_iter().map(f64::from))?;
    }
    let columns = if classes > 2 || loss == Loss::CrammerSinger { classes } else { 1 };
    let (mut weights, mut count) = (Vec::new(), 0);
    let expected = header.number::<u32>("nr_feature")? as usize + usize::from(bias >= 0.0);
    let is_ended = matches!(bytes.last(), Some(b'\n' | b'\r' | b' '));
    while let Some(line) = lines.next().transpose()? {
        for word in line.words.clone() {
            memory::push(&mut weights, line.parse::<f64>(word, "a weight")?)?;
        }
        count += 1;
        if weights.len() != count * columns {
            return Err(match lines.next() {
                None if weights.len() < count * columns => {
                    FileError::Truncated("its last line has too few weights".into())
                }
                _ => line.error(format!("it must have {columns} weight(s)")),
            });
        }
    }
    if count != expected {
        let flaw = format!("its header implies {expected} lines of weights, but {count} follow");
        return Err(if count < expected {
            FileError::Truncated(flaw)
        } else {
            FileError::Inconsistent(flaw)
        });
    }
    let mut functions = columns;
    if let [first, second] = *labels {
        // LIBLINEAR's function is positive for the first class. Crammer and Singer's two
        // functions are each half of it, with opposite signs.
        (labels, functions) = (vec![second, first], 1);
        weights = memory::collect(weights.into_iter().step_by(columns))?;
        weights.iter_mut().for_each(|weight| *weight *= columns as f64);
    }
    let intercepts: Vec<f64> = match bias >= 0.0 {
        true => weights.drain(weights.len() - functions..).map(|weight| weight * bias).collect(),
        false => vec![0.0; functions],
    };
    let (weights, intercepts) = (weights.into(), intercepts.into());
    let model = LinearModel { weights, intercepts, labels, ..LinearModel::default() }.to_model()?;
    let conventions = Conventions { any_width: true, ..model.conventions().clone() };
    let (model, metadata) =
        (model.with_conventions(conventions)?, format!("liblinear {solver} {bias}"));
    let file = ModelFile { model, reports: Vec::new(), metadata: Some(metadata) };
    Ok((file, (!is_ended).then_some(Warning::MayBeTruncated)))
}

/// The text of a LIBLINEAR model file, for a model that was trained with `params`.
pub fn liblinear_text(model: &LinearModel<'_>, params: &LinearParams) -> Result<Vec<u8>> {
    model.validate()?;
    params.validate()?;
    let (functions, labels) = (model.functions(), &model.labels);
    let what = if model.is_multilabel || labels.is_empty() && functions > 1 {
        Some("several outputs".into())
    } else if !model.sigmoids.is_empty() {
        Some("probabilities".into())
    } else if !(data::all_finite(&model.weights) && data::all_finite(&model.intercepts)) {
        Some("weights that are not finite".into())
    } else if labels.is_empty() != params.loss.epsilon().is_some() {
        Some(
            "a classifier with a regression loss, or a regressor with a classification loss".into(),
        )
    } else {
        let label = labels.iter().find(|&&label| f64::from(label as i32) != label);
        label.map(|label| format!("the class label {label}, which is not an integer of 32 bits"))
    };
    if let Some(what) = what {
        return Err(FileError::Unrepresentable(what));
    }
    let kind = std::mem::discriminant(&params.loss);
    let solvers =
        SOLVERS.iter().filter(|it| (it.1, std::mem::discriminant(&it.2)) == (params.penalty, kind));
    let solver = solvers.map(|it| it.0).next().unwrap_or_default();
    let has_intercept = model.intercepts.iter().any(|it| it.abs() > f64::MIN_POSITIVE);
    let bias = params.intercept_scaling.unwrap_or(if has_intercept { 1.0 } else { -1.0 });
    let is_split = params.loss == Loss::CrammerSinger && functions == 1;
    let text = fmt::from_fn(|out| {
        write!(out, "solver_type {solver}\nnr_class {}\n", functions.max(2))?;
        match **labels {
            [] => {}
            [first, second] => writeln!(out, "label {second} {first}")?,
            _ => {
                out.write_str("label")?;
                labels.iter().try_for_each(|label| write!(out, " {label}"))?;
                out.write_char('\n')?;
            }
        }
        write!(out, "nr_feature {}\nbias {}\nw\n", model.features(), Real(bias))?;
        let constant = (bias >= 0.0).then_some((&*model.intercepts, bias));
        for (line, scale) in model.weights.chunks(functions).map(|line| (line, 1.0)).chain(constant)
        {
            for weight in line.iter().map(|weight| weight / scale) {
                match is_split {
                    true => write!(out, "{} {} ", Real(weight / 2.0), Real(-weight / 2.0))?,
                    false => write!(out, "{} ", Real(weight))?,
                }
            }
            out.write_char('\n')?;
        }
        Ok(())
    });
    Ok(memory::display(text)?)
}
