//! The lines of a LIBSVM model, and the keywords that it starts with.

use std::collections::HashMap;
use std::str::{FromStr, SplitWhitespace};

use crate::files::names::{Named, quoted};
use crate::files::{FileError, Result};

const KEYWORDS: [&str; 13] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "probA",
    "probB",
    "prob_density_marks",
    "nr_sv",
];

/// A kind of number in a model file.
pub(super) trait Number: FromStr {
    const DESCRIPTION: &str;

    fn is_valid(&self) -> bool {
        true
    }
}

impl Number for f64 {
    const DESCRIPTION: &str = "a finite number, such as -0.25 or 1e-3";

    fn is_valid(&self) -> bool {
        self.is_finite()
    }
}

impl Number for i32 {
    const DESCRIPTION: &str = "an integer of 32 bits";
}

impl Number for u32 {
    const DESCRIPTION: &str = "an integer from 0 to 2147483647";

    fn is_valid(&self) -> bool {
        i32::try_from(*self).is_ok()
    }
}

/// What remains of one line.
#[derive(Clone)]
pub(super) struct Line<'a> {
    pub number: usize,
    pub words: SplitWhitespace<'a>,
}

impl Line<'_> {
    pub fn error(&self, cause: String) -> FileError {
        FileError::Malformed { line: self.number, cause }
    }

    pub fn parse<N: Number>(&self, word: &str, what: &str) -> Result<N> {
        word.parse().ok().filter(N::is_valid).ok_or_else(|| {
            self.error(format!("{what} must be {}; got {}", N::DESCRIPTION, quoted(word)))
        })
    }
}

/// The lines that are not blank.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    // A line ends in LF, CRLF or CR.
    let all = text.lines().flat_map(|line| line.split('\r'));
    let filled = all.zip(1..).filter(|(line, _)| !line.trim_start().is_empty());
    filled.map(|(line, number)| Line { number, words: line.split_whitespace() })
}

/// Each keyword's values.
pub(super) struct Header<'a>(HashMap<&'a str, Line<'a>>);

impl<'a> Header<'a> {
    /// Takes lines up to and including `SV`.
    pub fn read(lines: &mut impl Iterator<Item = Line<'a>>) -> Result<Self> {
        let mut entries = HashMap::new();
        for mut line in lines {
            let keyword = line.words.next().unwrap_or_default();
            let cause = match keyword {
                "SV" => return Ok(Self(entries)),
                _ if entries.contains_key(keyword) => format!("{keyword} is given twice"),
                _ if KEYWORDS.contains(&keyword) => {
                    entries.insert(keyword, line);
                    continue;
                }
                _ => format!("{} is not a keyword of LIBSVM's models", quoted(keyword)),
            };
            return Err(line.error(cause));
        }
        Err(FileError::Truncated("it ends before the line SV".into()))
    }

    pub fn has(&self, keyword: &str) -> bool {
        self.0.contains_key(keyword)
    }

    /// The keyword's line, which must have `count` values.
    fn line(&self, keyword: &str, count: usize) -> Result<Line<'a>> {
        let missing = || FileError::Inconsistent(format!("the header has no {keyword}"));
        let line = self.0.get(keyword).ok_or_else(missing)?;
        match line.words.clone().count() {
            given if given == count => Ok(line.clone()),
            given => Err(FileError::Inconsistent(format!(
                "{keyword} on line {} has {given} values instead of {count}",
                line.number
            ))),
        }
    }

    pub fn numbers<N: Number>(&self, keyword: &str, count: usize) -> Result<Vec<N>> {
        let line = self.line(keyword, count)?;
        line.words.clone().map(|word| line.parse(word, keyword)).collect()
    }

    pub fn number<N: Number + Copy>(&self, keyword: &str) -> Result<N> {
        Ok(self.numbers(keyword, 1)?[0])
    }

    pub fn choice<C: Named>(&self) -> Result<C> {
        C::from_word(self.line(C::WHAT, 1)?.words.next().unwrap_or_default())
    }
}
